import { LEASE_COMMANDS, type LeaseCommand } from '../leases/lease-table.js';
import { ROSTER_COMMANDS, type RosterCommand } from '../roster/roster-table.js';
import { SCHEDULE_COMMANDS, type Schedule } from '../schedules/schedule-table.js';
import { SHARD_COMMANDS, type ShardCommand } from '../shards/shard-table.js';

export type LogCommand = LeaseCommand | RosterCommand | ShardCommand | Schedule;

/** A new kind of command takes the next level, and is not proposed until every voter has reached that. */
export const COMMAND_LEVELS: Record<LogCommand['type'], number> = {
  ...LEASE_COMMANDS,
  ...ROSTER_COMMANDS,
  ...SHARD_COMMANDS,
  ...SCHEDULE_COMMANDS,
};
