import type { Door } from '../node/handle.js';

/** Each is loaded only by a node that has it. */
export const DOORS: readonly Door[] = [
  async (node, { dataDir }) => (dataDir ? (await import('./socket-server.js')).openControl(node, dataDir) : undefined),
  async (node, config) => config.http && (await import('./http/listener.js')).openListener(node, config.http, config),
];
