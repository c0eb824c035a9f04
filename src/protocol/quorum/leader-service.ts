import { dispatch, type Handlers, type Reply } from '../core/operations.js';
import type { CallOrigin, Origin } from '../core/term.js';
import type { Deadlines } from '../leases/open-leases.js';
import type { WallClocks } from './clocks.js';
import { type FeatureServices, startFeatures } from './features.js';
import { handoversOf } from './handover.js';
import type { CallResult, Handover, LeaderNotice, LeaderRequest } from './messages.js';
import { type LeaderResult, type QUORUM_OPERATIONS, VOTER_OPERATIONS } from './operations.js';
import type { LeaderTerm } from './term.js';

/** Entries that may wait for their commit at once. */
const MAX_UNCOMMITTED = 20_000;

export type VoterHandlers = Handlers<typeof VOTER_OPERATIONS, 'leader', CallOrigin>;
export type Respond = (result: CallResult) => void;

/** Serves every member's requests for one term. */
export class LeaderService {
  readonly features: FeatureServices;
  readonly #handlers: Handlers<typeof QUORUM_OPERATIONS, 'leader', Origin<LeaderNotice>>;
  /** By node, caller and serial, so that a request that is sent again takes no more room. */
  readonly #unanswered = new Map<string, Respond>();

  constructor(
    readonly term: LeaderTerm,
    voterHandlers: VoterHandlers,
    handedOver: Deadlines,
    clocks: WallClocks,
  ) {
    const { state, view, settings } = term.context;
    this.features = startFeatures(term, state, view, settings, handedOver, (reply) =>
      clocks.read((outcome) => term.ifValid(() => reply(outcome))),
    );
    this.#handlers = { ...this.features.handlers, ...voterHandlers };
  }

  serve({ caller, serial, call }: LeaderRequest, origin: Origin<LeaderNotice>, respond: Respond): void {
    const { log, nowMs } = this.term;
    if (call.type in VOTER_OPERATIONS && nowMs < log.soleFromMs)
      return void respond({ type: 'notLeader', mayHaveActed: false });
    const key = `${origin.boot} ${caller} ${serial} ${origin.from}`;
    const reply: Reply = (outcome) => {
      this.#unanswered.get(key)?.(
        'value' in outcome ? (outcome.value as LeaderResult) : { type: 'failed', ...outcome.failure },
      );
      this.#unanswered.delete(key);
    };
    this.#unanswered.set(key, respond);
    // Some requests are dropped for a later one with the same aim, and their callers have long given up.
    if (this.#unanswered.size > 2 * MAX_UNCOMMITTED)
      this.#unanswered.delete(this.#unanswered.keys().next().value ?? '');
    if (log.lastIndex - log.commitIndex >= MAX_UNCOMMITTED && call.type !== 'renew' && call.type !== 'release') {
      const message =
        'The log is too far behind to take more changes. Look at the disks of the voters or the store, and try again.';
      reply({ failure: { code: 'NO_QUORUM', message } });
    } else {
      dispatch(this.#handlers, call, reply, origin);
    }
  }

  /** Sends every caller that is still waiting on to the next leader. */
  close(): void {
    this.term.end();
    for (const respond of this.#unanswered.values()) respond({ type: 'notLeader', mayHaveActed: true });
    this.#unanswered.clear();
  }

  /** Called just before the leader's lease is given up. Returns what its successor is to be sent. */
  wrapUp(): Handover[] {
    const { log, nowMs } = this.term;
    this.features.settle();
    this.term.appendLazy();
    return handoversOf(log.position, nowMs < log.soleFromMs ? [] : this.features.leases.timeLeft);
  }
}
