import { ForgeError } from '../core/errors.js';
import { requireLeaseTerms } from '../leases/holder.js';
import { LeaseManager } from '../leases/lease-manager.js';
import { RosterReconciler } from '../roster/reconciler.js';
import { ConfigurationChanges } from './configuration-changes.js';
import type { Claimant, Request, Respond } from './messages.js';
import type { Term } from './term.js';

/** Entries that may wait for a majority at once. */
const MAX_UNCOMMITTED = 20_000;

/** Serves every member's requests for one tenure. */
export class Office {
  readonly term: Term;
  readonly roster: RosterReconciler;
  readonly voters: ConfigurationChanges;
  readonly #leases: LeaseManager;
  /** By node, caller and serial, so that a request that is sent again takes no more room. */
  readonly #unanswered = new Map<string, Respond>();

  constructor(term: Term) {
    this.term = term;
    this.#leases = new LeaseManager(term);
    this.roster = new RosterReconciler(term);
    this.voters = new ConfigurationChanges(term);
  }

  serve(request: Request, claimant: Claimant, send: Respond): void {
    const { log, commit } = this.term.replica;
    const key = `${claimant.boot} ${request.caller} ${request.serial} ${claimant.from}`;
    const respond: Respond = (result) => {
      this.#unanswered.get(key)?.(result);
      this.#unanswered.delete(key);
    };
    this.#unanswered.set(key, send);
    // Some requests are dropped for a later one with the same aim, and their callers have long given up.
    for (const oldest of this.#unanswered.keys())
      if (this.#unanswered.size <= 2 * MAX_UNCOMMITTED || !this.#unanswered.delete(oldest)) break;
    try {
      if (log.lastIndex - commit >= MAX_UNCOMMITTED && request.call.type !== 'renew') {
        throw new ForgeError(
          'NO_QUORUM',
          'The voters are too far behind to take more changes. Look at their disks, and try again.',
        );
      }
      this.#dispatch(request, claimant, respond);
    } catch (error) {
      if (!(error instanceof ForgeError)) throw error;
      respond({ type: 'failed', code: error.code, message: error.message });
    }
  }

  /** Sends every caller that is still waiting on to the next leader. */
  close(): void {
    this.term.end();
    for (const send of this.#unanswered.values()) send({ type: 'notLeader', mayHaveActed: true });
    this.#unanswered.clear();
  }

  #dispatch({ call, isRetry }: Request, claimant: Claimant, respond: Respond): void {
    const { from } = claimant;
    switch (call.type) {
      case 'acquire':
        requireLeaseTerms(call, this.term.context.settings.maxLeaseTtlMs);
        this.#leases.acquire(call, claimant, respond);
        break;
      case 'renew':
        this.#leases.renew(call, from, respond);
        break;
      case 'release':
        this.#leases.release(call, from, respond);
        break;
      case 'listLeases':
        respond({ type: 'leases', leases: this.#leases.list(call.after) });
        break;
      case 'evict':
        this.roster.evict(call.id, isRetry, respond);
        break;
      case 'leaveRoster':
        this.roster.leave(from, respond);
        break;
      case 'transfer':
        this.voters.transfer(call.id, call.awayFrom, respond);
        break;
      case 'addVoter':
        this.voters.add(call.id, respond);
        break;
      case 'removeVoter':
        this.voters.remove(call.id, isRetry, respond);
    }
  }
}
