import { ForgeError } from '../../core/errors.js';
import type { Reply } from '../../core/operations.js';
import { sample } from '../../core/random.js';
import { DONE, type Done } from '../../core/term.js';
import { quote } from '../../core/text.js';
import type { ViewReplica } from '../../membership/view/feed.js';
import type { HelloClient } from '../hello.js';
import type { VoterHandlers } from '../leader-service.js';
import type { LeaderTerm } from '../term.js';

const ASKED_AT_ONCE = 3;

/** The members that could lead, in order. Nodes with the same view agree on this. */
export function lineOfSuccession(view: ViewReplica, leader: string | undefined): string[] {
  return view
    .alive()
    .filter((id) => id !== leader && !view.isCordoned(id))
    .sort();
}

export function onlyForVoters(): never {
  const message =
    'That is only for embedded voters. On etcd or PostgreSQL any member can lead, and a store that was emptied or restored is recovered from unaided.';
  throw new ForgeError('NOT_SUPPORTED', message);
}

/** Finds a leader its successor: the first that answers that it has just reached the store. */
export class Transfer {
  readonly handlers: VoterHandlers = {
    addVoter: onlyForVoters,
    removeVoter: onlyForVoters,
    transferLeadership: (input) => (reply) => this.#transfer(input.id, input.awayFrom, reply),
  };
  #isSeeking = false;

  constructor(
    private readonly term: LeaderTerm,
    private readonly hellos: HelloClient,
    private readonly handOver: (successor: string | undefined) => void,
  ) {}

  /** A cordoned leader stays if nobody can take over. One that is stopping does not. */
  toAnyone(mustGo: boolean): void {
    if (this.#isSeeking) return;
    const { heartbeatMs, electionTimeoutMs } = this.term.context.settings;
    const candidates = this.#candidates;
    if (!mustGo && candidates.length === 0) return;
    this.#isSeeking = true;
    this.#seek(candidates, mustGo ? 3 * heartbeatMs : electionTimeoutMs, () => {
      this.#isSeeking = false;
      if (mustGo) this.handOver(undefined);
    });
  }

  get #candidates(): string[] {
    const { runtime, view } = this.term.context;
    return lineOfSuccession(view, runtime.self.id);
  }

  /** A transfer ends this term, and the caller hears the rest from the next leader. */
  #transfer(id: string, awayFrom: string, reply: Reply<Done>): void {
    const { runtime, settings } = this.term.context;
    if (id ? id === runtime.self.id : awayFrom !== runtime.self.id) return void reply({ value: DONE });
    const who = id ? `${quote(id)} is not a member that` : 'No other member';
    const message = `${who} is ALIVE, uncordoned and able to reach the store, so it keeps its leader. Mend that, and try again.`;
    const wanted = this.#candidates.filter((other) => !id || other === id);
    this.#seek(wanted, settings.electionTimeoutMs, () => reply({ failure: { code: 'VOTER_CHANGE_REFUSED', message } }));
  }

  #seek(ids: readonly string[], patienceMs: number, onNone: () => void): void {
    const { term } = this;
    const { atMs } = term.after(ids.length > 0 ? patienceMs : 0, onNone);
    for (const id of sample(term.context.runtime.random, ids, ASKED_AT_ONCE))
      this.hellos.ask(id, true, ({ store }) => store > 0 && term.nowMs < atMs && term.isValid && this.handOver(id));
  }
}
