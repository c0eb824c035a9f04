// The holder's half of a lease. It counts the ttl on its own clock, from when it sent the request, less what two clocks
// may drift. The grantor began to count later, and takes nothing off. So the holder always gives up first, however slow
// the answer was, and with no clock in common. Only a pause between `isValid()` and a write gets past that, which is
// what the fencing token is for.

import type { ErrorCode, Failure, Outcome } from '../core/errors.js';
import { lessDrift } from '../core/fencing.js';
import { backoff, jitter, type Random } from '../core/random.js';
import type { Machine, Tick } from '../core/runtime.js';
import { quote } from '../core/text.js';
import { type Timer, Timers } from '../core/timers.js';
import type { Acquire, LeaseCall, LeaseResult } from './operations.js';

export type HolderInput =
  { readonly type: 'answered'; readonly serial: number; readonly outcome: Outcome } | { readonly type: 'release' };

export type HolderEffect =
  | { readonly type: 'call'; readonly serial: number; readonly call: LeaseCall }
  | { readonly type: 'granted'; readonly token: number }
  /** It was refused, has run out, or was released. Nothing may be done under it from here on. */
  | { readonly type: 'ended'; readonly failure: Failure }
  /** The quorum has been told of the end, or could not be. */
  | { readonly type: 'closed' };

/** A quarter of the time is spent before each renewal, so that the rest outlasts a change of leader. */
const RENEW_AT = 0.25;
/** Each asking extends the grant, so a claim that is always too late would keep its rivals out for ever. */
const MAX_LATE_GRANTS = 10;
const RETRY_BASE_MS = 20;
const RETRY_CAP_MS = 250;
const PASSING: readonly ErrorCode[] = ['NO_QUORUM', 'OUTCOME_UNKNOWN', 'TIMEOUT', 'ACTOR_FAILED', 'NOT_RUNNING'];

/** One claim on a lease, from the asking to the end, whichever back end grants it. */
export class Holder implements Machine<HolderInput, HolderEffect> {
  readonly #reliableMs: number;
  readonly #timers = new Timers();
  #effects: HolderEffect[] = [];
  #nowMs: number;
  #state: 'acquiring' | 'held' | 'ended' = 'acquiring';
  #token = 0;
  #validUntilMs = -Infinity;
  #asked = { serial: 0, atMs: 0 };
  #failures = 0;
  #lateGrants = 0;
  #nextCall: Timer | undefined;
  #expiry: Timer | undefined;

  constructor(
    private readonly terms: Acquire,
    maxClockDrift: number,
    private readonly random: Random,
    nowMs: number,
    private readonly renewAt = RENEW_AT,
  ) {
    this.#reliableMs = lessDrift(terms.ttlMs, maxClockDrift);
    this.#nowMs = nowMs;
    this.#ask();
  }

  get wakeAtMs(): number {
    return this.#timers.nextMs;
  }

  /** Compare it with the clock at each use: after a pause, no timer has fired yet. */
  get validUntilMs(): number {
    return this.#validUntilMs;
  }

  step(input: HolderInput | Tick, nowMs: number): HolderEffect[] {
    this.#nowMs = nowMs;
    // Timers first, so that a late answer never revives a lease that has been seen to run out.
    this.#timers.runDue(nowMs);
    if (input.type === 'release') this.#end('LEASE_RELEASED', 'was released');
    if (input.type === 'answered' && input.serial === this.#asked.serial)
      this.#answered(input.outcome as Outcome<LeaseResult>);
    return this.#effects.splice(0);
  }

  #answered(outcome: Outcome<LeaseResult>): void {
    if (this.#state === 'ended') {
      this.#effects.push({ type: 'closed' });
    } else if ('failure' in outcome) {
      if (this.#state === 'acquiring' && !PASSING.includes(outcome.failure.code)) this.#endWith(outcome.failure);
      else this.#askAfter(backoff(this.random, this.#failures++, RETRY_BASE_MS, RETRY_CAP_MS));
    } else if (outcome.value.type === 'held') {
      this.#confirmed(outcome.value.token);
    } else if (this.#state === 'held') {
      this.#end('LEASE_LOST', 'is no longer this holder’s. Stop the work, and acquire it again');
    } else {
      this.#ask();
    }
  }

  #confirmed(token: number): void {
    const validUntilMs = this.#asked.atMs + this.#reliableMs;
    // A grant that was long in coming has little time left, so it is confirmed once more before it is handed out.
    if (this.#state === 'acquiring' && validUntilMs - this.#nowMs < this.#reliableMs / 2) {
      if (++this.#lateGrants < MAX_LATE_GRANTS) this.#ask();
      else
        this.#end('LEASE_LOST', 'is half over each time that its grant arrives. Give it a ttl of several round trips');
      return;
    }
    if (this.#state === 'acquiring') this.#effects.push({ type: 'granted', token });
    this.#state = 'held';
    this.#token = token;
    this.#failures = 0;
    this.#validUntilMs = validUntilMs;
    this.#expiry?.cancel();
    this.#expiry = this.#timers.at(validUntilMs, () =>
      this.#end('LEASE_LOST', 'ran out before it could be renewed. Stop the work, and acquire it again'),
    );
    this.#askAfter(this.#asked.atMs + jitter(this.random, this.renewAt * this.#reliableMs) - this.#nowMs);
  }

  #askAfter(delayMs: number): void {
    this.#nextCall = this.#timers.at(this.#nowMs + delayMs, () => this.#ask());
  }

  #ask(): void {
    const { name, claim } = this.terms;
    const calls: Record<'acquiring' | 'held' | 'ended', LeaseCall> = {
      acquiring: { type: 'acquire', ...this.terms },
      held: { type: 'renew', name, claim, token: this.#token },
      ended: { type: 'release', name, claim },
    };
    this.#asked = { serial: this.#asked.serial + 1, atMs: this.#nowMs };
    this.#effects.push({ type: 'call', serial: this.#asked.serial, call: calls[this.#state] });
  }

  #end(code: ErrorCode, what: string): void {
    this.#endWith({ code, message: `The lease ${quote(this.terms.name)} ${what}.` });
  }

  /** However it ends, the quorum is told, so that a rival need not wait out the ttl. */
  #endWith(failure: Failure): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    this.#validUntilMs = -Infinity;
    this.#nextCall?.cancel();
    this.#expiry?.cancel();
    this.#effects.push({ type: 'ended', failure });
    this.#ask();
  }
}
