// The holder's half of a lease. It counts the ttl on its own clock, from when it sent the request, less what two clocks
// may drift. The grantor began to count later, and takes nothing off. So the holder always gives up first, however slow
// the answer was, and with no clock in common. Only a pause between `isValid()` and a write gets past that, which is
// what the fencing token is for.

import type { ErrorCode, Failure, Outcome } from '../core/errors.js';
import { lessDrift } from '../core/fencing.js';
import { type Cases, handle } from '../core/operations.js';
import { backoff, jitter, type Random } from '../core/random.js';
import type { Machine, Tick } from '../core/runtime.js';
import { quote } from '../core/text.js';
import {
  type Acquire,
  type LeaseCall,
  type LeaseNotice,
  MAX_CLAIMS_PER_CALL,
  type Verdict,
  type Verdicts,
  type Yield,
} from './operations.js';

/** A lease or a shard of this node's was granted, was given up, or was lost. */
export interface LeaseEvent {
  readonly event: 'lease';
  readonly name: string;
  /** Only for a shard, and then `name` is its group's. */
  readonly shard?: number;
  readonly token: number;
  readonly reason: 'granted' | 'released' | 'lost';
}

export type HolderInput =
  | { readonly type: 'acquire'; readonly terms: Acquire }
  | { readonly type: 'release'; readonly claim: string; readonly failure?: Failure; readonly isLeaving?: boolean }
  /** Another process takes over its renewals. */
  | { readonly type: 'disown'; readonly claim: string }
  | { readonly type: 'answered'; readonly serial: number; readonly outcome: Outcome }
  | { readonly type: 'send' }
  | Exclude<LeaseNotice, Yield>;

export type HolderEffect =
  /** There are calls to make. Answer with `send`, once this turn has had the chance to add to them. */
  | { readonly type: 'gather' }
  | { readonly type: 'call'; readonly serial: number; readonly call: LeaseCall }
  /** At the grant, and at each renewal. */
  | { readonly type: 'held'; readonly claim: string; readonly token: number; readonly validUntilMs: number }
  /** Nothing may be done under it from here on. With no failure, it was released. */
  | { readonly type: 'ended'; readonly claim: string; readonly failure: Failure | undefined }
  /** The quorum has been told of the end, or could not be. */
  | { readonly type: 'closed'; readonly claim: string }
  | { readonly type: 'emit'; readonly event: LeaseEvent };

/** A quarter of the time is spent before each renewal, so that the rest outlasts a change of leader. */
const RENEW_AT = 0.25;
/** How long a waiter may miss its turn for, if the notice was lost. */
const MAX_WAITER_GAP_MS = 2000;
/** Each asking extends the grant, so a claim that is always too late would keep its rivals out for ever. */
const MAX_LATE_GRANTS = 10;
/** Past these, claims wait in the holder, so that a burst of them never stands in front of a renewal. */
const MAX_OPEN_CALLS = { release: 8, renew: Infinity, acquire: 4 };
const RETRY_BASE_MS = 20;
const RETRY_CAP_MS = 100;
/** Failures that asking again may cure. */
export const PASSING: readonly ErrorCode[] = ['NO_QUORUM', 'OUTCOME_UNKNOWN', 'TIMEOUT', 'ACTOR_FAILED', 'NOT_RUNNING'];

const RAN_OUT = 'ran out before it could be renewed. Stop the work, and acquire it again';
const REVOKED = 'was revoked. Stop the work, and acquire it again';

type Kind = LeaseCall['type'];

interface Claim extends Acquire {
  readonly reliableMs: number;
  /** What it asks for next: `acquire` until it is granted, `renew` while it is held, and `release` once it has ended. */
  next: Kind;
  token: number;
  validUntilMs: number;
  /** It asks at `dueAtMs`, or from `earliestAtMs` on if others do. */
  earliestAtMs: number;
  dueAtMs: number;
  isAcquiring: boolean;
  /** It was told to ask again while its `acquire` was out. */
  mustAskAgain: boolean;
  isRevoked: boolean;
  lateGrants: number;
  isLeaving: boolean | undefined;
}

interface OpenCall {
  readonly kind: Kind;
  readonly claims: readonly Claim[];
  readonly sentAtMs: number;
}

/** All the claims of one thread, from the asking to the end, whichever back end grants them. They share their calls. */
export class Holder implements Machine<HolderInput, HolderEffect> {
  readonly #claims = new Map<string, Claim>();
  /** In the order of sending: a release may make room for an acquire. */
  readonly #unsent: Record<Kind, Set<Claim>> = { release: new Set(), renew: new Set(), acquire: new Set() };
  readonly #calls = new Map<number, OpenCall>();
  readonly #openCalls: Record<Kind, number> = { release: 0, renew: 0, acquire: 0 };
  readonly #inputs: Cases<HolderInput | Tick> = {
    tick: () => undefined,
    acquire: ({ terms }) => this.#open(terms),
    release: ({ claim, failure, isLeaving }) => this.#end(this.#claims.get(claim), failure, isLeaving),
    disown: ({ claim: id }) => {
      const claim = this.#claims.get(id);
      if (claim?.next !== 'renew') return;
      this.#unsent.renew.delete(claim);
      claim.next = 'release';
      this.#close(claim);
    },
    answered: ({ serial, outcome }) => this.#answered(serial, outcome as Outcome<Verdicts>),
    send: () => this.#send(),
    granted: ({ grants }) => {
      for (const { claim, token, sentAtMs } of grants) {
        const waiter = this.#claims.get(claim);
        if (waiter?.next === 'acquire') this.#confirm(waiter, token, sentAtMs);
      }
    },
    askAgain: ({ isForAll }) => {
      for (const claim of this.#claims.values()) {
        // Work renews too, so that a new leader knows where to ask it to yield.
        if (claim.next === 'acquire' || (claim.next === 'renew' && (isForAll || claim.traits?.kind))) this.#ask(claim);
      }
    },
  };
  #effects: HolderEffect[] = [];
  #nowMs = 0;
  /** No claim needs a look before this. */
  #reviewAtMs = Infinity;
  #isGathering = false;
  #serials = 0;
  #failures = 0;

  constructor(
    private readonly maxClockDrift: number,
    private readonly random: Random,
    private readonly renewAt = RENEW_AT,
  ) {}

  get wakeAtMs(): number {
    return this.#claims.size > 0 ? this.#reviewAtMs : Infinity;
  }

  step(input: HolderInput | Tick, nowMs: number): HolderEffect[] {
    this.#nowMs = nowMs;
    // First, so that a late answer never revives a lease that has been seen to run out.
    if (nowMs >= this.#reviewAtMs) this.#review();
    handle(this.#inputs, input);
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }

  #open({ name, claim: id, ttlMs, traits, isTry }: Acquire): void {
    const claim: Claim = {
      name,
      claim: id,
      ttlMs,
      traits,
      isTry,
      reliableMs: lessDrift(ttlMs, this.maxClockDrift),
      next: 'acquire',
      token: 0,
      validUntilMs: Infinity,
      earliestAtMs: Infinity,
      dueAtMs: Infinity,
      isAcquiring: false,
      mustAskAgain: false,
      isRevoked: false,
      lateGrants: 0,
      isLeaving: undefined,
    };
    this.#claims.set(id, claim);
    this.#ask(claim);
  }

  #review(): void {
    let nextMs = Infinity;
    for (const claim of this.#claims.values()) {
      if (claim.validUntilMs <= this.#nowMs) this.#lose(claim, claim.isRevoked ? REVOKED : RAN_OUT);
      else if (claim.earliestAtMs <= this.#nowMs) this.#ask(claim);
      nextMs = Math.min(nextMs, claim.dueAtMs, claim.validUntilMs);
    }
    this.#reviewAtMs = nextMs;
  }

  #askAt(claim: Claim, earliestAtMs: number, dueAtMs = earliestAtMs): void {
    claim.earliestAtMs = earliestAtMs;
    claim.dueAtMs = dueAtMs;
    this.#reviewAtMs = Math.min(this.#reviewAtMs, dueAtMs, claim.validUntilMs);
  }

  /** From half-way through the gap it joins any other claim's call, so claims that began apart come to share calls. */
  #askAgainWithin(claim: Claim, sentAtMs: number, gapMs: number): void {
    this.#askAt(claim, sentAtMs + gapMs / 2, sentAtMs + jitter(this.random, gapMs));
  }

  #ask(claim: Claim): void {
    this.#askAt(claim, Infinity);
    // It waits for its open `acquire`. If a release overtook that, a resent copy could win a lease that nobody holds.
    if (claim.isAcquiring && claim.next !== 'renew') {
      claim.mustAskAgain = true;
    } else {
      this.#unsent[claim.next].add(claim);
      this.#gather();
    }
  }

  #gather(): void {
    if (!this.#isGathering) this.#effects.push({ type: 'gather' });
    this.#isGathering = true;
  }

  #send(): void {
    this.#isGathering = false;
    for (const kind of ['release', 'renew', 'acquire'] as const) {
      const unsent = this.#unsent[kind];
      while (unsent.size > 0 && this.#openCalls[kind] < MAX_OPEN_CALLS[kind]) {
        const claims: Claim[] = [];
        for (const claim of unsent) {
          unsent.delete(claim);
          claim.isAcquiring ||= kind === 'acquire';
          if (claims.push(claim) === MAX_CLAIMS_PER_CALL) break;
        }
        const open = { kind, claims, sentAtMs: this.#nowMs };
        this.#openCalls[kind]++;
        this.#calls.set(++this.#serials, open);
        this.#effects.push({ type: 'call', serial: this.#serials, call: callOf(open) });
      }
    }
  }

  #answered(serial: number, outcome: Outcome<Verdicts>): void {
    const call = this.#calls.get(serial) as OpenCall;
    const { kind, claims } = call;
    const isFailed = 'failure' in outcome;
    const retryAtMs = this.#nowMs + backoff(this.random, this.#failures, RETRY_BASE_MS, RETRY_CAP_MS);
    this.#failures = isFailed ? this.#failures + 1 : 0;
    this.#calls.delete(serial);
    this.#openCalls[kind]--;
    if (this.#unsent[kind].size > 0) this.#gather();
    if (kind !== 'release') this.#readVerdicts(call, outcome, retryAtMs);
    // With the quorum out of reach, the rest would only fail in their turn.
    else for (const claim of isFailed ? [...claims, ...this.#unsent.release] : claims) this.#close(claim);
  }

  /** A claim may have been granted or have ended while the call was out, and then its verdict no longer applies. */
  #readVerdicts({ kind, claims, sentAtMs }: OpenCall, outcome: Outcome<Verdicts>, retryAtMs: number): void {
    const isFailed = 'failure' in outcome;
    for (const [index, claim] of claims.entries()) {
      const verdict = isFailed ? ({ type: 'failed', ...outcome.failure } as const) : outcome.value.verdicts[index];
      // Its place in the queue is out of date, if it was told to ask again meanwhile.
      const isOutdated = claim.mustAskAgain && verdict?.type === 'queued';
      if (kind === 'acquire') claim.isAcquiring = claim.mustAskAgain = false;
      if (claim.next === kind) this.#onVerdict(claim, isOutdated ? undefined : verdict, sentAtMs, retryAtMs);
      else if (kind === 'acquire' && claim.next === 'release') {
        // Its release has waited for this answer.
        if (isFailed && PASSING.includes(outcome.failure.code)) this.#close(claim);
        else this.#ask(claim);
      }
    }
  }

  #onVerdict(claim: Claim, verdict: Verdict | undefined, sentAtMs: number, retryAtMs: number): void {
    if (verdict?.type === 'held') {
      this.#confirm(claim, verdict.token, sentAtMs);
    } else if (verdict?.type === 'failed') {
      const { code, message } = verdict;
      const isPassing = PASSING.includes(code);
      if (claim.next === 'renew' || (isPassing && !claim.isTry)) this.#askAt(claim, retryAtMs);
      else this.#end(claim, { code: isPassing && code !== 'NOT_RUNNING' ? 'NO_QUORUM' : code, message });
    } else if (verdict?.type === 'revoked') {
      // What it was promised stands, since its program may have counted on `remainingMs()`.
      claim.isRevoked = true;
      if (claim.next === 'acquire') this.#lose(claim, REVOKED);
    } else if (claim.next === 'renew') {
      this.#lose(claim, 'is no longer this holder’s. Stop the work, and acquire it again');
    } else if (verdict?.type === 'queued') {
      this.#askAgainWithin(claim, sentAtMs, Math.min(MAX_WAITER_GAP_MS, RENEW_AT * claim.reliableMs));
    } else {
      this.#ask(claim);
    }
  }

  #confirm(claim: Claim, token: number, sentAtMs: number): void {
    const validUntilMs = sentAtMs + claim.reliableMs;
    // A grant that was long in coming has little time left, so it is confirmed once more before it is handed out.
    if (claim.next === 'acquire' && validUntilMs - this.#nowMs < claim.reliableMs / 2) {
      if (++claim.lateGrants < MAX_LATE_GRANTS) this.#ask(claim);
      else this.#lose(claim, 'is half over each time that its grant arrives. Give it a ttl of several round trips');
      return;
    }
    this.#unsent.acquire.delete(claim);
    if (claim.next === 'acquire') this.#emit(claim, token, 'granted');
    claim.next = 'renew';
    claim.token = token;
    claim.validUntilMs = validUntilMs;
    this.#askAgainWithin(claim, sentAtMs, this.renewAt * claim.reliableMs);
    this.#effects.push({ type: 'held', claim: claim.claim, token, validUntilMs });
  }

  #lose(claim: Claim, what: string): void {
    this.#end(claim, { code: 'LEASE_LOST', message: `The lease ${quote(claim.name)} ${what}.` });
  }

  /** However it ends, the quorum is told, so that a rival need not wait out the ttl. */
  #end(claim: Claim | undefined, failure: Failure | undefined, isLeaving?: boolean): void {
    if (!claim || claim.next === 'release') return;
    this.#unsent[claim.next].delete(claim);
    const wasHeld = claim.next === 'renew';
    claim.next = 'release';
    claim.isLeaving = isLeaving;
    claim.validUntilMs = Infinity;
    this.#effects.push({ type: 'ended', claim: claim.claim, failure });
    if (wasHeld) this.#emit(claim, claim.token, failure ? 'lost' : 'released');
    // A try that was refused has left nothing behind.
    if (failure?.code === 'LEASE_HELD') this.#close(claim);
    else this.#ask(claim);
  }

  #emit({ name, traits }: Claim, token: number, reason: LeaseEvent['reason']): void {
    if (traits?.kind !== 'seat') this.#effects.push({ type: 'emit', event: { event: 'lease', name, token, reason } });
  }

  #close(claim: Claim): void {
    this.#unsent.release.delete(claim);
    this.#claims.delete(claim.claim);
    this.#effects.push({ type: 'closed', claim: claim.claim });
  }
}

function callOf({ kind: type, claims, sentAtMs }: OpenCall): LeaseCall {
  if (type === 'renew') return { type, claims: claims.map(({ name, claim, token }) => ({ name, claim, token })) };
  if (type === 'release')
    return { type, claims: claims.map(({ name, claim, isLeaving }) => ({ name, claim, isLeaving })) };
  const terms = claims.map(({ name, claim, ttlMs, traits, isTry }) => ({ name, claim, ttlMs, traits, isTry }));
  return { type, claims: terms, sentAtMs };
}
