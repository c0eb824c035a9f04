import type { Failure, Outcome } from '../core/errors.js';
import type { Reply } from '../core/operations.js';
import { PendingRequests } from '../core/pending-requests.js';
import { drawId } from '../core/random.js';
import type { Release } from '../leases/operations.js';
import { NOT_HELD, WAIT_MS } from '../leases/wait-queue.js';
import { CATCH_UP_MS } from './configuration-changes.js';
import type { QuorumContext } from './io.js';
import type { LeaderRequest, LeaderResponse } from './messages.js';
import type { LeaderCall } from './operations.js';
import { patienceMs } from './settings.js';

/** In election timeouts. */
const RESEND = 0.5;

interface OpenCall {
  readonly call: LeaderCall;
  readonly reply: Reply;
  /** Attempts that have not been turned away untouched. */
  attemptsInDoubt: number;
}

/** Takes this node's calls to whoever leads, again after a change of leader, and gives up in bounded time. */
export class LeaderClient {
  readonly #pending: PendingRequests<OpenCall>;
  /** The serial of each claim's open `acquire`. */
  readonly #acquiring = new Map<string, number>();
  readonly #id: number;
  #leader: string | undefined;

  constructor(
    private readonly context: QuorumContext,
    private readonly send: (leader: string, request: LeaderRequest) => void,
  ) {
    let serials = 0;
    // Counted, since two random ids could meet, and one lease's answer be taken for another's.
    this.#pending = new PendingRequests(context.runtime, () => ++serials);
    this.#id = drawId(context.runtime.random);
  }

  call(call: LeaderCall, reply: Reply): void {
    const { runtime, settings } = this.context;
    const leadersOwnMs = call.type === 'acquire' ? 1.25 * WAIT_MS : call.type === 'addVoter' ? CATCH_UP_MS : 0;
    const open: OpenCall = { call, reply, attemptsInDoubt: 0 };
    const giveUp = (): void => this.#settle(open, { failure: failureAfter(open) });
    const serial = this.#pending.open(open, patienceMs(settings) + leadersOwnMs, giveUp);
    if (call.type === 'release') this.#withdraw(claimOf(call));
    if (call.type === 'acquire') this.#acquiring.set(claimOf(call), serial);
    if (call.type === 'addVoter')
      runtime.after(patienceMs(settings), () => !this.#leader && this.#pending.take(serial) && giveUp());
    this.#attempt(serial);
  }

  leaderChanged(leader: string | undefined): void {
    this.#leader = leader;
    for (const serial of this.#pending.ids) this.#attempt(serial);
  }

  onResponse({ caller, serial, result }: LeaderResponse): void {
    const open = caller === this.#id ? this.#pending.get(serial) : undefined;
    if (!open) return;
    if (result.type === 'notLeader') {
      if (!result.mayHaveActed) open.attemptsInDoubt--;
      // A voter hears a new leader a moment before it serves.
      this.#pending.retryAfter(serial, this.context.settings.heartbeatMs / 5, () => this.#attempt(serial));
    } else {
      this.#pending.take(serial);
      if (result.type === 'failed') this.#settle(open, { failure: { code: result.code, message: result.message } });
      else this.#settle(open, { value: result });
    }
  }

  /** Asked again after its release, a claim would be granted a lease that nobody holds. */
  #withdraw(claim: string): void {
    const open = this.#pending.take(this.#acquiring.get(claim) ?? 0);
    if (open) this.#settle(open, NOT_HELD);
  }

  #attempt(serial: number): void {
    const open = this.#pending.get(serial);
    if (!this.#leader || !open) return;
    const { call } = open;
    const resendMs = RESEND * this.context.settings.electionTimeoutMs + (call.type === 'acquire' ? WAIT_MS : 0);
    this.#pending.retryAfter(serial, resendMs, () => this.#attempt(serial));
    this.send(this.#leader, { type: 'request', caller: this.#id, serial, isRetry: open.attemptsInDoubt++ > 0, call });
  }

  #settle({ call, reply }: OpenCall, outcome: Outcome): void {
    if (call.type === 'acquire') this.#acquiring.delete(claimOf(call));
    reply(outcome);
  }
}

const claimOf = ({ name, claim }: Release): string => `${name}\n${claim}`;

function failureAfter({ call, attemptsInDoubt }: OpenCall): Failure {
  const remedy = '"forge-cli quorum status" shows the voters: bring a majority back';
  const isUntouched = attemptsInDoubt <= 0 || call.type === 'listLeases';
  const message = isUntouched
    ? `No leader can be reached, and nothing was changed. ${remedy}, then try again.`
    : `The leader was lost before it answered, so the outcome is unknown. ${remedy}, then check.`;
  return { code: isUntouched ? 'NO_QUORUM' : 'OUTCOME_UNKNOWN', message };
}
