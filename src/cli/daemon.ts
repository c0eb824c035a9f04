import { Thread } from '../actors/runtime/thread.js';
import { DOORS } from '../api/doors.js';
import { readSource } from '../config/file.js';
import type { ForgeNode } from '../node/handle.js';
import { ForgeError, failureOf } from '../protocol/core/errors.js';
import { trimAllocatorRegularly } from './allocator.js';
import { reportFailure } from './output.js';

/** Log lines that nobody reads must not keep the process alive. */
const EXIT_GRACE_MS = 500;

export async function runDaemon(configPath: string): Promise<void> {
  const starting = start(configPath);
  const handlers: Record<string, (node: ForgeNode) => unknown> = {
    SIGTERM: (node) => node.stop(),
    SIGINT: (node) => node.stop(),
    SIGHUP: (node) => node.reload().catch((error) => node.warn(ForgeError.from(failureOf(error)))),
  };
  // Set before the node is up, so that an early signal is obeyed too. A failed start is reported below.
  for (const [signal, handle] of Object.entries(handlers))
    process.on(signal, () => starting.then(handle, () => undefined));

  trimAllocatorRegularly();
  (await starting).on('stopped', (error) => {
    if (error) reportFailure(error);
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  });
}

async function start(configPath: string): Promise<ForgeNode> {
  for (const actor of ['network', 'membership']) Thread.preload(actor);
  const { ForgeNode } = await import('../node/handle.js');
  return ForgeNode.start(() => readSource(configPath), DOORS);
}
