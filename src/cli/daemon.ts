import { ACTORS } from '../actors/definitions.js';
import { ActorThread } from '../actors/runtime/actor-thread.js';
import { readSource } from '../config/file.js';
import type { Engine } from '../node/engine.js';
import { failureOf } from '../protocol/core/errors.js';
import { trimAllocatorRegularly } from './allocator.js';
import { reportFailure } from './output.js';

/** Log lines that nobody reads must not keep the process alive. */
const EXIT_GRACE_MS = 500;

export async function runDaemon(configPath: string): Promise<void> {
  const starting = start(configPath);
  const handlers: Record<string, (node: Engine) => unknown> = {
    SIGTERM: (node) => node.stop(),
    SIGINT: (node) => node.stop(),
    SIGHUP: (node) => node.reload().catch((error) => node.log.write('error', { event: 'error', ...failureOf(error) })),
  };
  // Set before the node is up, so that an early signal is obeyed too. A failed start is reported below.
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

async function start(configPath: string): Promise<Engine> {
  for (const actor of [ACTORS.network, ACTORS.membership]) ActorThread.preload(actor);
  return (await import('../node/engine.js')).Engine.start(() => readSource(configPath));
}
