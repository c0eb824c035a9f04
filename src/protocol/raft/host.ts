import type { Scheduler } from '../core/runtime.js';
import type { RaftMessage } from './messages.js';
import type { StoreWrite } from './stored.js';

/** What the log is for. Raft never looks inside a command. */
export interface StateMachine<Command> {
  apply(command: Command): void;
  /** The shortest series of commands that leads to the present state. */
  snapshot(): Command[];
  restore(commands: readonly Command[]): void;
}

export interface RaftSettings {
  readonly heartbeatMs: number;
  readonly electionTimeoutMs: number;
  /** How far any clock's rate may be from true, either way. */
  readonly maxClockDrift: number;
  readonly compactAfterEntries: number;
  /** This server can apply every command of this level or a lower one. */
  readonly featureLevel: number;
}

/** An election timeout must hold this many heartbeats, and should hold this many round trips. */
export const BEATS_PER_TIMEOUT = 5;

/** All that Raft needs of the program around it. */
export interface RaftHost<Command> {
  readonly runtime: Scheduler;
  readonly settings: RaftSettings;
  readonly stateMachine: StateMachine<Command>;
  /** The message may be lost, repeated or late. */
  send(to: string, message: RaftMessage<Command>): void;
  /** To be answered with `stored` or `storeFailed`. */
  persist(write: StoreWrite<Command>): void;
  mayCampaign(): boolean;
  /** It would give up the lead at once, so it lets the others campaign first. */
  hasLowPriority(): boolean;
}
