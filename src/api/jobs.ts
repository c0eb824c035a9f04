import type { WorkFigure } from '../actors/work/jobs.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';

/** A singleton or a schedule. It has no lease if this node's processes want it, and it runs nowhere. */
export interface Job extends Partial<LeaseInfo> {
  readonly name: string;
}

/** The leader knows what runs, and only a node knows what its own processes want. */
export function jobsOf(wanted: readonly WorkFigure[], leases: readonly LeaseInfo[]): Job[] {
  const jobs = new Map<string, Job>();
  for (const { name, kind } of wanted) if (kind === 'singleton' || kind === 'schedule') jobs.set(name, { name, kind });
  for (const lease of leases)
    if (lease.kind || jobs.has(lease.name)) jobs.set(lease.name, { ...jobs.get(lease.name), ...lease });
  return [...jobs.values()];
}
