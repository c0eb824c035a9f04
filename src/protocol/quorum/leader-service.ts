import { dispatch, type Handlers, type Reply } from '../core/operations.js';
import type { Deadlines } from '../leases/open-leases.js';
import type { LeaseOrigin } from '../leases/wait-queue.js';
import type { Progress } from '../raft/progress.js';
import type { LogCommand } from './commands.js';
import { ConfigurationChanges } from './configuration-changes.js';
import { type FeatureServices, startFeatures } from './features.js';
import { handoversOf } from './handover.js';
import type { HelloClient } from './hello.js';
import { sendTo } from './io.js';
import type { CallResult, LeaderRequest } from './messages.js';
import { type LeaderResult, type QUORUM_OPERATIONS, VOTER_OPERATIONS } from './operations.js';
import type { RaftTerm } from './term.js';

/** Entries that may wait for a majority at once. */
const MAX_UNCOMMITTED = 20_000;

export type Respond = (result: CallResult) => void;

/** Serves every member's requests for one term. */
export class LeaderService {
  readonly term: RaftTerm;
  readonly features: FeatureServices;
  readonly configuration: ConfigurationChanges;
  readonly #handlers: Handlers<typeof QUORUM_OPERATIONS, 'leader', LeaseOrigin>;
  /** By node, caller and serial, so that a request that is sent again takes no more room. */
  readonly #unanswered = new Map<string, Respond>();

  constructor(term: RaftTerm, hellos: HelloClient, handedOver: Deadlines) {
    const { state, view, settings } = term.context;
    this.term = term;
    this.features = startFeatures(term, state, view, settings, handedOver);
    this.configuration = new ConfigurationChanges(term, hellos, (successor) => this.#handOver(successor));
    this.#handlers = { ...this.features.handlers, ...this.configuration.handlers };
  }

  serve({ caller, serial, call }: LeaderRequest, origin: LeaseOrigin, respond: Respond): void {
    const { log, commitIndex } = this.term.replica;
    if (call.type in VOTER_OPERATIONS && !this.term.leadership.isSole)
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
    if (log.lastIndex - commitIndex >= MAX_UNCOMMITTED && call.type !== 'renew' && call.type !== 'release') {
      const message = 'The voters are too far behind to take more changes. Look at their disks, and try again.';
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

  #handOver(successor: Progress<LogCommand>): void {
    const { context, replica, leadership } = this.term;
    this.features.settle();
    this.term.appendLazy();
    leadership.transferTo(successor);
    for (const handover of handoversOf(replica.hard, this.features.leases.timeLeft))
      sendTo(context, successor.voter.id, handover);
  }
}
