import { DOORS } from './api/doors.js';
import type { NodeOptions } from './config/schema.js';
import { ForgeNode } from './node/handle.js';

export type { NodeOptions } from './config/schema.js';
export type { Lease, LeaseOptions } from './node/claim.js';
export type { NodeEvent } from './node/events.js';
export type { Explanation, ForgeNode } from './node/handle.js';
export type { QuorumHandle } from './node/quorum-handle.js';
export { type ErrorCode, ForgeError } from './protocol/core/errors.js';
export type { Warning } from './protocol/core/runtime.js';
export type { Diagnosis, KeyListing } from './protocol/diagnostics/diagnostics.js';
export type { Finding } from './protocol/diagnostics/finding.js';
export type { MemberChange } from './protocol/membership/io.js';
export type { Member } from './protocol/membership/view/listing.js';
export type { Owner } from './protocol/membership/view/pick.js';
export type { Status, Tags } from './protocol/membership/view/record.js';
export type { QuorumStatus, Roster } from './protocol/quorum/io.js';
export type { LeaseInfo } from './protocol/quorum/messages.js';

/**
 * Starts a node in this process, on threads of its own, and resolves once it is listening.
 *
 * @example
 * const node = await startNode({ id: 'n2', bind: '127.0.0.1:7947', seeds: ['127.0.0.1:7946'] });
 * node.on('member', ({ id, status }) => console.log(id, status));
 * await node.joined();
 */
export function startNode(options: NodeOptions = {}): Promise<ForgeNode> {
  const source = { values: options, baseDir: process.cwd(), originOf: () => 'startNode' };
  return ForgeNode.start(() => source, DOORS);
}
