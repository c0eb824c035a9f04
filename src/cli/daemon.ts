import { ACTORS } from '../actors/definitions.js';
import { ActorThread } from '../actors/runtime/actor-thread.js';
import { readSource } from '../config/source.js';
import type { Engine } from '../node/engine.js';
import { failureOf } from '../protocol/core/errors.js';
import { reportFailure } from './output.js';

/** Log lines that nobody reads must not keep the process alive. */
const EXIT_GRACE_MS = 500;
const TRIM_INTERVAL_MS = 10_000;
const M_TRIM_THRESHOLD = -1;
/** glibc's own first value, which it raises for good at the first large `free` unless it has been set. */
const TRIM_THRESHOLD_BYTES = 128 * 1024;

export async function runDaemon(configPath: string | undefined): Promise<void> {
  const starting = start(configPath);
  const handlers: Record<string, (node: Engine) => unknown> = {
    SIGTERM: (node) => node.stop(),
    SIGINT: (node) => node.stop(),
    SIGHUP: (node) => node.reload().catch((error) => node.log.write('error', { event: 'error', ...failureOf(error) })),
  };
  // Set before the node is up, so that an early signal is handled too. A failed start is reported below.
  for (const [signal, handle] of Object.entries(handlers))
    process.on(signal, () => starting.then(handle, () => undefined));

  trimAllocatorRegularly();
  (await starting).subscribe({
    event: () => undefined,
    stopped(error) {
      if (error) reportFailure(error);
      setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
    },
  });
}

async function start(configPath: string | undefined): Promise<Engine> {
  for (const actor of [ACTORS.network, ACTORS.membership]) ActorThread.preload(actor);
  return (await import('../node/engine.js')).Engine.start(() => readSource(configPath));
}

/**
 * glibc keeps what V8's compiler threads have freed: a tenth of a node's memory. This has it given back.
 * It is for the daemon alone, since an embedding program's allocator is not ours to tune.
 */
function trimAllocatorRegularly(): void {
  const begin = async (): Promise<void> => {
    const libc = (await import('koffi')).default.load(null);
    const trim = libc.func('int malloc_trim(size_t)');
    libc.func('int mallopt(int, int)')(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    trim(0);
    setInterval(() => trim(0), TRIM_INTERVAL_MS).unref();
  };
  // koffi is optional, and other C libraries have no such calls.
  setTimeout(() => begin().catch(() => undefined), TRIM_INTERVAL_MS).unref();
}
