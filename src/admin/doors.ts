import type { Door } from '../node.js';

/** Each is loaded only by a node that has it. */
export const DOORS: readonly Door[] = [
  async (node, { dataDir }) => (dataDir ? (await import('./control.js')).openControl(node, dataDir) : undefined),
];
