import { isGroup } from '../config/plain.js';
import type { Source } from '../config/source.js';
import { configError } from '../protocol/core/errors.js';
import { Engine } from './engine.js';
import type { ForgeNode, StartOptions } from './forge-node.js';
import { handleOf } from './handle.js';
import { realMachine } from './real-machine.js';

/** The start takes the options as they were at the call, and a reload as they are then. */
export async function start(atCall: StartOptions, options: StartOptions, baseDir: string): Promise<ForgeNode> {
  const { logger, registry } = atCall ?? {};
  requireMethods('logger', logger, 'a pino logger', ['info', 'warn', 'error']);
  requireMethods('registry', registry, 'a prom-client Registry', ['registerMetric']);
  const unread = [atCall];
  const read = (): Source => ({ values: settingsIn(unread.pop() ?? options), baseDir, originOf: () => 'startNode' });
  return handleOf(await Engine.start(read, realMachine(registry), logger));
}

function settingsIn(options: unknown): Source['values'] {
  if (!isGroup(options)) return options as never;
  const { logger: _logger, registry: _registry, ...settings } = options;
  return settings;
}

function requireMethods(key: string, value: unknown, what: string, methods: string[]): void {
  if (value !== undefined && methods.some((method) => typeof Object(value)[method] !== 'function'))
    throw configError('startNode', `"${key}" must be ${what}.`);
}
