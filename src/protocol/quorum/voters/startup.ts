import type { Replica } from '../../raft/replica.js';
import { BLANK, type Change } from '../../raft/stored.js';
import type { LogCommand } from '../commands.js';
import type { VoterContext } from '../io.js';

/**
 * When a node that has just started may act. One that meets nobody waits a little, for members that know of an earlier
 * quorum or of a recovery to find it. It need not wait when there can be none.
 */
export class Startup {
  readonly #startedAtMs: number;
  readonly #isUnknownToAll: boolean;
  #hasJustLed = false;

  /** A new address was drawn at this start, so nobody can be looking for it there. */
  constructor(
    private readonly context: VoterContext,
    private readonly replica: Replica<LogCommand>,
    hasNewAddress: boolean,
  ) {
    const { nowMs, self } = context.runtime;
    const admitsOthers = (change: Change<LogCommand>): boolean =>
      change.type === 'roster' && change.admit.some((id) => id !== self.id);
    this.#startedAtMs = nowMs;
    this.#isUnknownToAll = replica.hard.group === BLANK ? hasNewAddress : !replica.log.changes().some(admitsOthers);
  }

  get uptimeMs(): number {
    return this.context.runtime.nowMs - this.#startedAtMs;
  }

  get isAwake(): boolean {
    return this.#hasJustLed || this.context.view.isAwakeAfter(this.uptimeMs, this.#isUnknownToAll);
  }

  /** No recovery can have replaced this node's quorum while it was down. */
  get hasMissedNothing(): boolean {
    return this.#isUnknownToAll || this.#hasJustLed;
  }

  /** A holder here still has a lease. If this is the only voter, it led too recently for a recovery to have ended. */
  holderRenews(): void {
    this.#hasJustLed ||= this.replica.log.voters.length === 1 && this.replica.isVoter;
  }
}
