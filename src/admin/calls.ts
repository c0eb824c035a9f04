import type { ForgeNode } from '../node.js';

/** The node's methods that the control socket offers. Each checks its own arguments. */
export const CALLS = [
  'about',
  'members',
  'cordon',
  'uncordon',
  'forget',
  'editTags',
  'join',
  'leave',
  'reload',
  'evaluate',
  'complete',
] as const satisfies readonly (keyof ForgeNode)[];

export type CallName = (typeof CALLS)[number];
