import { LEASE_COMMANDS, type LeaseCommand } from '../leases/lease-table.js';
import { ROSTER_COMMANDS, type RosterCommand } from '../roster/roster-table.js';

export type LogCommand = LeaseCommand | RosterCommand;

/** A new kind of command takes the next level, and is not proposed until every voter has reached that. */
export const COMMAND_LEVELS: Record<LogCommand['type'], number> = { ...LEASE_COMMANDS, ...ROSTER_COMMANDS };
