import type { LeaseInfo } from '../../protocol/leases/operations.js';
import type { GroupInfo } from '../operations.js';
import type { NodeService } from '../service.js';
import type { Handovers } from './handovers.js';

/** A singleton or a schedule. It has no lease if this node's processes want it, and it runs nowhere. */
export interface JobInfo extends Partial<LeaseInfo> {
  readonly name: string;
  /** Unix time. */
  readonly sinceMs?: number;
}

/** What the dashboard draws of the leader's knowledge. */
export interface WorkOverview {
  readonly nowMs: number;
  readonly jobs: readonly JobInfo[];
  readonly leases: readonly LeaseInfo[];
  readonly groups: readonly GroupInfo[];
}

export async function readWork(node: NodeService, handovers: Handovers): Promise<WorkOverview> {
  const [all, groups] = await Promise.all([node.call('leases'), node.call('groups')]);
  await handovers.follow(all, Date.now());
  const jobs = new Map<string, JobInfo>();
  for (const { name, kind } of node.figures)
    if (kind === 'singleton' || kind === 'schedule') jobs.set(name, { name, kind });
  for (const lease of all) if (lease.kind) jobs.set(lease.name, { ...lease, sinceMs: handovers.sinceMs(lease.name) });
  return {
    nowMs: Date.now(),
    jobs: [...jobs.values()],
    leases: all.filter(({ kind }) => !kind),
    groups,
  };
}
