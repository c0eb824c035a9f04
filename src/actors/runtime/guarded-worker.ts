import { setTimeout as sleep } from 'node:timers/promises';
import { setEnvironmentData, Worker, type WorkerOptions } from 'node:worker_threads';
import guard from './guard.cjs';

const { KEY, IS_ENDING, IS_BUSY, inherited } = guard;
const MAX_WAIT_MS = 10_000;

const running = new Set<Int32Array>();

/** `process.exit` ends every thread straight after its listeners. */
function awaitAll(): void {
  for (const flags of running) Atomics.store(flags, IS_ENDING, 1);
  for (const flags of running) Atomics.wait(flags, IS_BUSY, 1, MAX_WAIT_MS);
}

/** A worker that is never ended inside `uninterrupted`. */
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
