import type { ForgeNode } from '../node/handle.js';
import type { QuorumHandle } from '../node/quorum-handle.js';

/** The node's methods that the control socket offers. Each checks its own arguments. */
export const NODE_CALLS = [
  'about',
  'members',
  'cordon',
  'uncordon',
  'forget',
  'editTags',
  'join',
  'leave',
  'reload',
  'snapshot',
  'explain',
  'doctor',
  'keys',
] as const satisfies readonly (keyof ForgeNode)[];

export const QUORUM_CALLS = [
  'status',
  'roster',
  'evict',
  'leases',
  'transfer',
  'addVoter',
  'removeVoter',
  'recover',
  'leaseLimits',
  'leaseCall',
] as const satisfies readonly (keyof QuorumHandle)[];

export type Calls = Pick<ForgeNode, (typeof NODE_CALLS)[number]> & Pick<QuorumHandle, (typeof QUORUM_CALLS)[number]>;
