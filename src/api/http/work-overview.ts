import type { LeaseInfo } from '../../protocol/leases/operations.js';
import { type Job, jobsOf } from '../jobs.js';
import type { GroupInfo } from '../operations.js';
import type { NodeService } from '../service.js';
import type { Handovers } from './handovers.js';

export interface JobInfo extends Job {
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
  return {
    nowMs: Date.now(),
    jobs: jobsOf(node.figures, all).map((job) => ({
      ...job,
      sinceMs: job.holder ? handovers.sinceMs(job.name) : undefined,
    })),
    leases: all.filter(({ kind }) => !kind),
    groups,
  };
}
