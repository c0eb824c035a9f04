// What Linux says that a process uses. It is read from outside, so it is the same for any program.
import { readdirSync, readFileSync } from 'node:fs';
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
