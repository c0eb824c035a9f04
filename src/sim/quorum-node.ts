import type { Reply } from '../protocol/core/operations.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { QuorumCall, QuorumStatus } from '../protocol/quorum/operations.js';
import type { OnStore } from '../protocol/quorum/store/back-end.js';
import type { StoreLeadership } from '../protocol/quorum/store/leadership.js';
import type { Voters } from '../protocol/quorum/voters/back-end.js';
import type { Leadership } from '../protocol/raft/leadership.js';
import type { Raft } from '../protocol/raft/raft.js';
import type { HoldingNode, SimHolder, SimLease } from './holder.js';
import { type QuorumHost, SimQuorumActor } from './quorum-actor.js';

/** What a node's quorum needs of it. */
export interface QuorumHostNode extends HoldingNode, QuorumHost {
  readonly holder: SimHolder;
  ask(call: QuorumCall, onAnswer?: Reply): unknown;
}

/** A node's quorum machine and its disk, as tests and checkers see them. */
export class SimQuorum extends SimQuorumActor<QuorumHostNode> {
  get holder(): SimHolder {
    return this.node.holder;
  }

  get raft(): Raft<LogCommand> {
    return (this.machine.backEnd as Voters).raft;
  }

  get leadership(): Leadership<LogCommand> | StoreLeadership | undefined {
    return this.store ? (this.machine.backEnd as OnStore).standing.leadership : this.raft.leadership;
  }

  /** Whether it would say `leader` if asked now, by its own clock. */
  get holdsLease(): boolean {
    const { isAlive, nowMs } = this.thread;
    const { leadership } = this;
    return isAlive && leadership !== undefined && nowMs >= leadership.soleFromMs && nowMs < leadership.leaseUntilMs;
  }

  status(): QuorumStatus {
    // Timers that are due run first.
    if (this.node.process.state === 'running' && this.thread.isAlive)
      this.thread.actor?.handle({ type: 'roster' } as never, () => undefined);
    return this.machine.status();
  }

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void): SimLease {
    return this.holder.acquire(name, ttlMs, onGranted);
  }
}
