// What Linux says that a process uses. It is read from outside, so it is the same for any program.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'simple-statistics';

export const residentMb = (pid) => readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s+(\d+)/)[1] / 1024;

/** Open files, sockets and the like. */
export const handles = (pid) => readdirSync(`/proc/${pid}/fd`).length;

export const threads = (pid) => readdirSync(`/proc/${pid}/task`).length;

/** Of the threads that still run. The scheduler counts nanoseconds, where `stat` has ticks of 10 ms. */
export function cpuMs(pid) {
  const nanoseconds = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10);
  return sum(readdirSync(`/proc/${pid}/task`).map(nanoseconds)) / 1e6;
}

/** Each process's share of a core, over the next `spanMs`. */
export async function cpuPercents(pids, spanMs) {
  const [startMs, before] = [performance.now(), pids.map(cpuMs)];
  await sleep(spanMs);
  return pids.map((pid, index) => (100 * (cpuMs(pid) - before[index])) / (performance.now() - startMs));
}

export const isStopped = (pid) => /State:\s+T/.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
