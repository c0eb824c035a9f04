import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Linux } from './linux.js';
import { kill } from './signals.js';

/** A process can outlast SIGKILL if it is another user's, or is stuck in the kernel. */
const KILL_TIMEOUT_MS = 10_000;
/** The variable by which a descendant is known where there is no subreaper. */
export const MARK = 'FORGE_LEASE_RUN';

/** Yields the pids of a command and of all that it has started. */
export type Descendants = () => Iterable<number>;

/** Kills until none is left, since each may fork before its turn. Returns those that would not die. */
export async function killAll(descendants: Descendants): Promise<number[]> {
  const startMs = performance.now();
  for (;;) {
    const found: number[] = [];
    for (const pid of descendants()) {
      kill(pid, 'SIGKILL');
      // No fork escapes a signal to a whole group.
      kill(-pid, 'SIGKILL');
      found.push(pid);
    }
    const spentMs = performance.now() - startMs;
    if (found.length === 0 || spentMs > KILL_TIMEOUT_MS) return found;
    await sleep(spentMs / 50);
  }
}

/**
 * Makes this process a subreaper. Every descendant then lies under one of its children, and a child stays listed
 * until it is collected here. So however fast they fork, an empty list proves that none is left.
 */
export function adoptDescendants(
  linux: Linux,
  onWait: (pid: number, status: number) => void,
  until?: AbortSignal,
): Descendants {
  // A shell that ran `exec forge-cli` may have left children of its own.
  const inherited = childrenOf(process.pid);
  const reap = (): void => {
    for (let child = linux.wait(); child; child = linux.wait()) onWait(child.pid, child.status);
  };
  linux.becomeSubreaper();
  process.on('SIGCHLD', reap);
  until?.addEventListener('abort', () => process.off('SIGCHLD', reap));
  return function* () {
    reap();
    const queue = childrenOf(process.pid).filter((pid) => !inherited.includes(pid));
    // The newest first, before it can fork again.
    yield* queue.reverse();
    for (const parent of queue) {
      const children = childrenOf(parent);
      yield* children;
      queue.push(...children);
    }
  };
}

/**
 * The best to be had without a subreaper: the command's process group, each group that a descendant has been
 * seen in, and on Linux whatever has the mark in its environment.
 */
export function traceDescendants(mark: string, command: number | undefined): Descendants {
  let groups = new Set([command]);
  return () => {
    const table = processTable();
    const found = new Set(
      table.filter(({ pid, group }) => groups.has(group) || read(`/proc/${pid}/environ`).includes(`${MARK}=${mark}`)),
    );
    for (const { pid, group } of found)
      for (const row of table) if (row.parent === pid || row.group === group) found.add(row);
    groups = new Set([...found].map(({ group }) => group));
    return [...found].map(({ pid }) => pid);
  };
}

function childrenOf(pid: number): number[] {
  const lists = list(`/proc/${pid}/task`).map((thread) => read(`/proc/${pid}/task/${thread}/children`));
  return (lists.join(' ').match(/\d+/g) ?? []).map(Number);
}

/** Every process but the zombies. */
function processTable(): { pid: number; parent: number; group: number }[] {
  const pids = list('/proc').filter(Number);
  const lines =
    process.platform === 'linux'
      ? pids.map((pid) => read(`/proc/${pid}/stat`).replace(/\(.*\)/s, ''))
      : execFileSync('/bin/ps', ['-A', '-opid=', '-ostat=', '-oppid=', '-opgid='], { encoding: 'utf8' }).split('\n');
  return lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([, state]) => state && !state.startsWith('Z'))
    .map(([pid, , parent, group]) => ({ pid: Number(pid), parent: Number(parent), group: Number(group) }));
}

/** A process may end at any moment, and take its files with it. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

function list(path: string): string[] {
  try {
    return readdirSync(path);
  } catch {
    return [];
  }
}
