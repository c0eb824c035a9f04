// A node ends a connected process's claims early only on proof from its own host: that process's end of the socket has
// closed. The library closes it only once it relies on no lease, so otherwise the kernel did, and the process is gone. A
// socket that the node closed proves nothing, nor does one through a proxy, nor that of a `lease run`, whose command may live on.

import type { Outcome } from '../core/errors.js';
import { chunksOf } from '../core/paging.js';
import type { LeaseEvent } from '../leases/holder.js';
import { isInSession, type LeaseCall, MAX_CLAIMS_PER_CALL, type Verdicts } from '../leases/operations.js';
import { MAX_CLAIMS, MAX_LEASES } from '../leases/settings.js';
import type { LeaderCall } from '../quorum/operations.js';
import { MAX_GROUPS, MAX_SHARDS_IN_ALL } from '../shards/operations.js';
import type { RunnerNotice } from './io.js';

/** What a node knows of a process that uses it, from the calls and events that pass. */
export class SessionState {
  /** Each claim's name, the longest unmentioned first. */
  readonly #claims = new Map<string, string>();
  readonly #held = new Map<string, LeaseEvent>();
  readonly #groups = new Set<string>();
  #isWatching = false;

  constructor(
    private readonly session: string,
    private readonly isCloseProof: boolean,
  ) {}

  /** Returns false for a call that speaks for another session. */
  admits(call: LeaderCall): boolean {
    if (call.type === 'watchLeases') this.#isWatching = true;
    if (call.type === 'syncShards' && this.#groups.size < 4 * MAX_GROUPS) this.#groups.add(call.group);
    if (!('claims' in call)) return true;
    if (!call.claims.every(({ claim }) => isInSession(claim, this.session))) return false;
    for (const { claim, name } of call.claims) {
      this.#claims.delete(claim);
      if (call.type !== 'release') this.#claims.set(claim, name);
    }
    for (const claim of this.#claims.keys()) {
      if (this.#claims.size <= MAX_CLAIMS) break;
      this.#claims.delete(claim);
    }
    return true;
  }

  /** A try that was refused is never released. */
  answered(call: LeaderCall, outcome: Outcome): void {
    if (call.type !== 'acquire' || !('value' in outcome)) return;
    const { verdicts } = outcome.value as Verdicts;
    for (const [index, { claim, isTry }] of call.claims.entries())
      if (isTry && verdicts[index]?.type === 'failed') this.#claims.delete(claim);
  }

  emitted(event: LeaseEvent): void {
    const key = `${event.shard} ${event.token}`;
    if (event.reason !== 'granted') this.#held.delete(key);
    else if (this.#held.size < MAX_LEASES + MAX_SHARDS_IN_ALL) this.#held.set(key, event);
  }

  /** With a thousand processes, each may hear only what concerns it. */
  hears(notice: RunnerNotice): boolean {
    if (notice.type === 'granted') return notice.grants.some(({ claim }) => this.#claims.has(claim));
    if (notice.type === 'yield') return this.#claims.has(notice.claim);
    if (notice.type === 'shards') return this.#groups.has(notice.group);
    return notice.type !== 'holders' || this.#isWatching;
  }

  /** What is to be done once its socket has closed. */
  ended(hasHungUp: boolean): { readonly calls: LeaseCall[]; readonly events: LeaseEvent[] } {
    const claims = hasHungUp && this.isCloseProof ? Array.from(this.#claims, ([claim, name]) => ({ name, claim })) : [];
    return {
      calls: chunksOf(claims, MAX_CLAIMS_PER_CALL).map((chunk) => ({ type: 'release', claims: chunk })),
      events: hasHungUp ? Array.from(this.#held.values(), (event) => ({ ...event, reason: 'lost' })) : [],
    };
  }
}
