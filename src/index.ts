import { overlaid, readEnvironment } from './config/environment.js';
import type { NodeOptions } from './config/gen/options.js';
import type { ConnectOptions, ForgeNode, StartOptions } from './node/forge-node.js';
import { requireOwnFiles } from './node/own-files.js';

export type { MessageContext } from './actors/messaging/handlers.js';
export type { BroadcastAnswer } from './actors/messaging/messages.js';
export type { Lease, LeaseOptions } from './actors/work/claims.js';
export type { WorkContext } from './actors/work/jobs.js';
export type { NodeEvent } from './api/events.js';
export type { About, Explanation, GroupInfo, GroupOwner, Holdings, LeaseDetail } from './api/operations.js';
export type * from './config/gen/options.js';
export type { Reloaded } from './config/reload.js';
export type * from './node/forge-node.js';
export type * from './node/messages.js';
export type * from './node/work.js';
export { type ErrorCode, type Failure, ForgeError } from './protocol/core/errors.js';
export type { Tags } from './protocol/core/limits.js';
export type { Warning, WarningCode } from './protocol/core/warnings.js';
export type { Evidence, WatcherView } from './protocol/diagnostics/evidence.js';
export type { Diagnosis, Finding, FindingCode } from './protocol/diagnostics/finding.js';
export type { MemberHistory, PastChange } from './protocol/diagnostics/history.js';
export type { Observation } from './protocol/diagnostics/messages.js';
export type { KeyListing } from './protocol/diagnostics/operations.js';
export type { Obstacle, Readiness } from './protocol/diagnostics/readiness.js';
export type { DatedReport } from './protocol/diagnostics/suspicion-history.js';
export type { PastHolder } from './protocol/leases/history.js';
export type { LeaseEvent } from './protocol/leases/holder.js';
export type { LeaseInfo, YieldCause } from './protocol/leases/operations.js';
export type { JoinResult } from './protocol/membership/joining/joiner.js';
export type { Joined, MembershipEvent } from './protocol/membership/view/feed.js';
export type { DetectorFigures, Member } from './protocol/membership/view/listing.js';
export type { Owner } from './protocol/membership/view/pick.js';
export type { Report, Status } from './protocol/membership/view/record.js';
export type { MemberChange, Reaped, Reason } from './protocol/membership/view/status.js';
export type { QuorumEvent } from './protocol/quorum/io.js';
export type { LeaderChange } from './protocol/quorum/known-leader.js';
export type { QuorumStatus, Recovery } from './protocol/quorum/operations.js';
export type { RosterChange } from './protocol/roster/known-roster.js';
export type { Roster } from './protocol/roster/operations.js';
export type { SeatState } from './protocol/shards/operations.js';
export type { LeaseHolder } from './protocol/work/io.js';

/**
 * Starts a node in this process, on threads of its own, and resolves once it is listening.
 *
 * @example
 * const node = await startNode({ id: 'n2', bind: '127.0.0.1:7947', seeds: ['127.0.0.1:7946'] });
 * node.on('member', ({ id, status }) => console.log(id, status));
 * await node.joined();
 */
export async function startNode(options: StartOptions = {}): Promise<ForgeNode> {
  requireOwnFiles();
  const [atCall, baseDir] = [options?.constructor === Object ? { ...options } : options, process.cwd()];
  // A program that only connects never loads this.
  return (await import('./node/start.js')).start(atCall, options, baseDir);
}

/**
 * The settings in the `FORGE_` variables, as `startNode` takes them. It throws on a variable that is nearly one of them.
 *
 * @example
 * const node = await startNode({ ...optionsFromEnv(), logger });
 */
export function optionsFromEnv(env: Record<string, string | undefined> = process.env): NodeOptions {
  return overlaid({}, readEnvironment(env));
}

/**
 * Uses the daemon on this host as this process's node. It starts no thread, and goes on through a restart of the daemon.
 *
 * @example
 * const node = await connect({ config: 'node.json' });
 * node.singleton('billing', ({ token, signal }) => bill(token, signal));
 */
export async function connect(options?: ConnectOptions): Promise<ForgeNode> {
  requireOwnFiles();
  return (await import('./node/connect.js')).connect(options);
}
