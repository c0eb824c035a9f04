// Where a feature plugs into the quorum: its share of the state machine, and its work on the leader.

import { stamp } from '../core/fencing.js';
import type { Term } from '../core/term.js';
import { LeaseManager } from '../leases/lease-manager.js';
import { LeaseReader } from '../leases/lease-reader.js';
import { LeaseTable } from '../leases/lease-table.js';
import type { Deadlines } from '../leases/open-leases.js';
import type { LeaseSettings } from '../leases/settings.js';
import type { ViewReplica } from '../membership/view/feed.js';
import type { StateMachine } from '../raft/host.js';
import { RosterReconciler } from '../roster/reconciler.js';
import { admissions, RosterTable } from '../roster/roster-table.js';
import { type ReadClocks, ScheduleManager } from '../schedules/schedule-manager.js';
import { ScheduleTable } from '../schedules/schedule-table.js';
import { ShardManager } from '../shards/shard-manager.js';
import { ShardTable } from '../shards/shard-table.js';
import type { LogCommand } from './commands.js';

/** What the quorum has decided: the result of the committed commands, in order. */
export class ClusterState implements StateMachine<LogCommand> {
  leases = new LeaseTable();
  roster = new RosterTable();
  shards = new ShardTable();
  schedules = new ScheduleTable();

  apply(command: LogCommand): void {
    if (command.type === 'roster') this.roster.apply(command);
    else if (command.type === 'group' || command.type === 'place') this.shards.apply(command);
    else if (command.type === 'schedule') this.schedules.apply(command);
    else this.leases.apply(command);
  }

  snapshot(): LogCommand[] {
    return [this.leases, this.roster, this.shards, this.schedules].flatMap((table): LogCommand[] => table.snapshot());
  }

  restore(commands: readonly LogCommand[]): void {
    Object.assign(this, new ClusterState());
    for (const command of commands) this.apply(command);
  }
}

/** How a history begins. A later generation follows one whose leases may still run for `waitMs`. */
export function firstCommands(generation: number, waitMs: number, roster: readonly string[]): LogCommand[] {
  return [
    { type: 'embargo', isOn: generation > 0, waitMs, maxTtlMs: waitMs },
    ...admissions(roster, stamp(generation, 0)),
  ];
}

export interface FeatureServices {
  readonly handlers: LeaseManager['handlers'] &
    LeaseReader['handlers'] &
    ShardManager['handlers'] &
    ScheduleManager['handlers'] &
    RosterReconciler['handlers'];
  readonly leases: LeaseManager;
  viewChanged(): void;
  /** Called at the end of each step. */
  settle(): void;
}

/** Starts each feature's work for one term. */
export function startFeatures(
  term: Term<LogCommand>,
  state: ClusterState,
  view: ViewReplica,
  settings: LeaseSettings & { readonly evictAfterMs: number },
  handedOver: Deadlines,
  readClocks: ReadClocks,
): FeatureServices {
  const leases = new LeaseManager(term, state.leases, view, settings, handedOver);
  const reader = new LeaseReader(term, state.leases, leases);
  const shards = new ShardManager(term, state.shards, leases.leases, view);
  const schedules = new ScheduleManager(term, state.schedules, leases.leases, readClocks);
  const roster = new RosterReconciler(term, state.roster, view, settings.evictAfterMs);
  return {
    handlers: { ...leases.handlers, ...reader.handlers, ...shards.handlers, ...schedules.handlers, ...roster.handlers },
    leases,
    viewChanged() {
      leases.review();
      shards.viewChanged();
      roster.viewChanged();
    },
    settle() {
      leases.tellWaiters();
      reader.tellWatchers();
      shards.settle();
    },
  };
}
