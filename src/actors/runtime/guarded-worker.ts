import { setTimeout as sleep } from 'node:timers/promises';
import { getEnvironmentData, setEnvironmentData, Worker, type WorkerOptions } from 'node:worker_threads';

const KEY = 'forge-cluster.flags';
const [IS_ENDING, IS_BUSY] = [0, 1];
const MAX_WAIT_MS = 10_000;

/** Ending a thread ends its own workers too, so they share its flags. */
const inherited = getEnvironmentData(KEY) as Int32Array | undefined;
const running = new Set<Int32Array>();

/** `process.exit` ends every thread straight after its listeners. */
function awaitAll(): void {
  for (const flags of running) Atomics.store(flags, IS_ENDING, 1);
  for (const flags of running) Atomics.wait(flags, IS_BUSY, 1, MAX_WAIT_MS);
}

/**
 * A worker that is never ended inside `uninterrupted`. A thread that ends in the middle of an LMDB transaction waits
 * for ever on a lock that it holds itself, and its process can then never exit.
 */
export class GuardedWorker extends Worker {
  readonly #flags: Int32Array;

  constructor(entry: URL, options: WorkerOptions) {
    const flags = inherited ?? new Int32Array(new SharedArrayBuffer(8));
    setEnvironmentData(KEY, flags);
    super(entry, options);
    setEnvironmentData(KEY, inherited as Int32Array);
    this.#flags = flags;
    if (running.add(flags).size === 1) process.on('exit', awaitAll);
    this.once('exit', () => running.delete(flags) && running.size === 0 && process.off('exit', awaitAll));
  }

  override async terminate(): Promise<number> {
    // A parent that shares the flags goes on, and ends only a worker that is idle.
    if (inherited) return super.terminate();
    Atomics.store(this.#flags, IS_ENDING, 1);
    for (let waitedMs = 0; Atomics.load(this.#flags, IS_BUSY) && waitedMs < MAX_WAIT_MS; waitedMs++) await sleep(1);
    return super.terminate();
  }
}

/** For use on such a worker. If it is about to be ended, it waits for that, and the work is never begun. */
export function uninterrupted<Result>(work: () => Result): Result {
  const flags = inherited as Int32Array;
  // Each side raises its own flag before it reads the other's, so at least one sees both.
  Atomics.store(flags, IS_BUSY, 1);
  try {
    if (!Atomics.load(flags, IS_ENDING)) return work();
  } finally {
    Atomics.store(flags, IS_BUSY, 0);
    Atomics.notify(flags, IS_BUSY);
  }
  for (;;) Atomics.wait(flags, IS_ENDING, 1);
}
