import type { ForgeNode, NodeOptions } from '../../../dist/index.js';
import type { Daemon } from '../../support/daemon.js';
import type { Sandbox } from '../../support/sandbox.js';

/** Whatever decides for one cluster, already running. */
export interface BackEnd {
  /** Every member's `quorum` setting. */
  quorum: NodeOptions['quorum'];
  /** Its own nodes, if it has any in the cluster. */
  seeds?: string[];
  /** Resolves with a function that starts it again. */
  killLeader(stage: Stage): Promise<() => Promise<unknown>>;
  takeMajorityAway(): Promise<unknown>;
  bringMajorityBack(): Promise<unknown>;
}

/** What the contract's tests share. None of these members votes. */
export interface Stage {
  sandbox: Sandbox;
  backEnd: BackEnd;
  /** For one more member. */
  settings: NodeOptions;
  /** Its members are clients of daemons, and not nodes in this process. */
  isConnected: boolean;
  member(id: string): Promise<ForgeNode>;
  /** The start of a script in which `node` is one more member. */
  scriptOf(id: string): Promise<string>;
  a: ForgeNode;
  b: ForgeNode;
  daemon: Daemon;
  /** The ttl of a lease that a test waits out. */
  shortTtlMs: number;
}
