import { DOORS } from '../admin/doors.js';
import { readSource } from '../config/file.js';
import { ForgeNode } from '../node.js';
import { ForgeError, failureOf } from '../protocol/errors.js';
import { reportFailure } from './output.js';

/** Log lines that nobody reads must not keep the process alive. */
const EXIT_GRACE_MS = 500;

export async function runDaemon(configPath: string): Promise<void> {
  const starting = ForgeNode.start(() => readSource(configPath), DOORS);
  // Set before the node is up, so that an early signal is obeyed too. A failed start is reported below.
  const whenUp = (act: (node: ForgeNode) => unknown) => () => starting.then(act, () => undefined);
  process.on(
    'SIGTERM',
    whenUp((node) => node.stop()),
  );
  process.on(
    'SIGINT',
    whenUp((node) => node.stop()),
  );
  process.on(
    'SIGHUP',
    whenUp((node) => node.reload().catch((error) => node.warn(ForgeError.from(failureOf(error))))),
  );

  (await starting).on('stopped', (error) => {
    if (error) reportFailure(error);
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  });
}
