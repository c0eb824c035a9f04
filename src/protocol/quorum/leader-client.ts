import type { Failure } from '../core/errors.js';
import type { Reply } from '../core/operations.js';
import { PendingRequests } from '../core/pending-requests.js';
import { drawId } from '../core/random.js';
import type { QuorumContext } from './io.js';
import type { LeaderRoute, Way } from './leader-route.js';
import type { LeaderRequest, LeaderResponse } from './messages.js';
import { type LeaderCall, QUORUM_OPERATIONS } from './operations.js';
import { CATCH_UP_MS, patienceMs } from './settings.js';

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
  readonly #id: number;

  constructor(
    private readonly context: QuorumContext,
    private readonly route: LeaderRoute,
    private readonly problem: () => string | undefined,
    private readonly send: (way: Way, request: LeaderRequest) => void,
  ) {
    let serials = 0;
    // Counted, since two random ids could meet, and one lease's answer be taken for another's.
    this.#pending = new PendingRequests(context.runtime, () => ++serials);
    this.#id = drawId(context.runtime.random);
  }

  call(call: LeaderCall, reply: Reply): void {
    const { runtime, settings } = this.context;
    const open: OpenCall = { call, reply, attemptsInDoubt: 0 };
    const giveUp = (): void => reply({ failure: failureAfter(open, this.problem()) });
    const serial = this.#pending.open(
      open,
      patienceMs(settings) + (call.type === 'addVoter' ? CATCH_UP_MS : 0),
      giveUp,
    );
    if (call.type === 'addVoter')
      runtime.after(patienceMs(settings), () => !this.route.way && this.#pending.take(serial) && giveUp());
    this.#attempt(serial);
  }

  routeChanged(): void {
    for (const serial of this.#pending.ids) this.#attempt(serial);
  }

  onResponse({ caller, serial, result }: LeaderResponse): void {
    const open = caller === this.#id ? this.#pending.get(serial) : undefined;
    if (!open) return;
    if (result.type === 'notLeader') {
      if (!result.mayHaveActed) open.attemptsInDoubt--;
      // A voter hears a new leader a moment before it serves.
      this.#retryAfter(serial, this.context.settings.heartbeatMs / 10);
    } else {
      this.#pending.take(serial);
      if (result.type === 'failed') open.reply({ failure: { code: result.code, message: result.message } });
      else open.reply({ value: result });
    }
  }

  #attempt(serial: number): void {
    const open = this.#pending.get(serial);
    const { way } = this.route;
    if (!open) return;
    const { electionTimeoutMs, heartbeatMs } = this.context.settings;
    this.#retryAfter(serial, way ? RESEND * electionTimeoutMs : heartbeatMs / 2);
    if (!way) return;
    const { call } = open;
    this.send(way, { type: 'request', caller: this.#id, serial, isRetry: open.attemptsInDoubt++ > 0, call });
  }

  #retryAfter(serial: number, delayMs: number): void {
    this.#pending.retryAfter(serial, delayMs, () => {
      this.route.review(true);
      this.#attempt(serial);
    });
  }
}

function failureAfter({ call, attemptsInDoubt }: OpenCall, problem = 'Try again, or run "forge-cli doctor".'): Failure {
  if (attemptsInDoubt <= 0 || 'isReading' in QUORUM_OPERATIONS[call.type])
    return { code: 'NO_QUORUM', message: `No leader can be reached, and nothing was changed. ${problem}` };
  const message = `The leader did not answer, so the outcome is unknown: check it later. ${problem}`;
  return { code: 'OUTCOME_UNKNOWN', message };
}
