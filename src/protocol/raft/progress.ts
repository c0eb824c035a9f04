import { lessDrift } from '../core/fencing.js';
import { median } from '../core/statistics.js';
import type { Context } from '../quorum/context.js';
import { pageFrom, type Voter } from '../quorum/features.js';
import type { AppendEntriesResponse } from './messages.js';
import type { Replica } from './replica.js';
import type { Snapshot } from './stored.js';

/** Appends that carry entries and are not yet answered. */
const MAX_IN_FLIGHT = 16;
const NEARLY_ALL_ENTRIES = 200;
const ROUND_TRIP_SAMPLES = 21;

/** The leader's side of one follower: what it has, what is on its way, and what it has promised. */
export class Progress {
  readonly voter: Voter;
  /** Its node's last answer came from another store. */
  isLost = false;
  readonly #context: Context;
  readonly #replica: Replica;
  #match = 0;
  #next: number;
  #promisedUntilMs = Number.NEGATIVE_INFINITY;
  #answeredAtMs = Number.NEGATIVE_INFINITY;
  /** The last index of each append in flight. */
  #inFlight: number[] = [];
  #rewoundAtMs = Number.NEGATIVE_INFINITY;
  #transfer: { readonly snapshot: Snapshot; offset: number; isPartOut: boolean } | undefined;
  #roundTripsMs: number[] = [];

  constructor(context: Context, replica: Replica, voter: Voter) {
    this.#context = context;
    this.#replica = replica;
    this.voter = voter;
    this.#next = replica.log.lastIndex + 1;
  }

  get match(): number {
    return this.#match;
  }

  /** Until when, on the leader's clock, this follower is sure to vote for nobody. */
  get promisedUntilMs(): number {
    return this.#promisedUntilMs;
  }

  /** It has answered within the last few heartbeats. */
  get isResponsive(): boolean {
    const { runtime, settings } = this.#context;
    return runtime.nowMs - this.#answeredAtMs < settings.electionTimeoutMs / 2;
  }

  /** It has been sent all that is committed, and has confirmed nearly all. */
  get isCaughtUp(): boolean {
    const { commit } = this.#replica;
    return this.#next > commit && this.#match > 0 && this.#match + NEARLY_ALL_ENTRIES >= commit;
  }

  /** The median, once there are enough samples. It includes the follower's flush. */
  get roundTripMs(): number | undefined {
    if (this.#roundTripsMs.length < ROUND_TRIP_SAMPLES) return undefined;
    return median(this.#roundTripsMs);
  }

  /** A heartbeat is an empty append after all that was sent, so it also finds out whether any of that was lost. */
  heartbeat(): void {
    if (this.#replica.log.termAt(this.#next - 1) === undefined) this.#sendSnapshotPart(false);
    else this.#sendAppend(false);
  }

  sendPending(): void {
    const { log } = this.#replica;
    if (log.termAt(this.#next - 1) === undefined) {
      if (!this.#transfer?.isPartOut && this.isResponsive) this.#sendSnapshotPart(true);
      return;
    }
    while (this.#next <= log.lastIndex && this.#inFlight.length < MAX_IN_FLIGHT) this.#sendAppend(true);
  }

  onResponse({ success, index, snapshotOffset, sentAtMs, promiseMs }: AppendEntriesResponse): void {
    const { runtime, settings } = this.#context;
    // From when it was sent, not answered: the follower's promise began at some time between the two.
    const reliableMs = lessDrift(Math.min(promiseMs, settings.electionTimeoutMs), settings.maxClockDrift);
    this.#promisedUntilMs = Math.max(this.#promisedUntilMs, sentAtMs + reliableMs);
    this.#answeredAtMs = runtime.nowMs;
    this.isLost = false;
    this.#roundTripsMs = [...this.#roundTripsMs.slice(1 - ROUND_TRIP_SAMPLES), runtime.nowMs - sentAtMs];

    if (success) {
      this.#match = Math.max(this.#match, index);
      this.#next = Math.max(this.#next, index + 1);
      this.#inFlight = this.#inFlight.filter((last) => last > index);
      if (this.#transfer && index >= this.#transfer.snapshot.index) this.#transfer = undefined;
    } else if (sentAtMs >= this.#rewoundAtMs) {
      // Refusals of what was sent before the last rewind say nothing new.
      this.#rewoundAtMs = runtime.nowMs;
      this.#next = Math.max(this.#match, index) + 1;
      this.#inFlight = [];
      if (this.#transfer) Object.assign(this.#transfer, { offset: snapshotOffset, isPartOut: false });
    }
  }

  #sendAppend(withEntries: boolean): void {
    const { log, commit } = this.#replica;
    const prevLogIndex = this.#next - 1;
    const prevLogTerm = log.termAt(prevLogIndex) as number;
    const entries = withEntries ? log.pageFrom(this.#next) : [];
    this.#next += entries.length;
    if (withEntries) this.#inFlight.push(this.#next - 1);
    this.#replica.send(this.voter, {
      type: 'appendEntries',
      prevLogIndex,
      prevLogTerm,
      entries,
      commit,
      sentAtMs: this.#context.runtime.nowMs,
      acknowledged: this.#match,
    });
  }

  #sendSnapshotPart(withChanges: boolean): void {
    // A transfer that has begun keeps its snapshot, or a busy leader would compact it away again and again.
    if (!this.#transfer?.offset && !this.#transfer?.isPartOut)
      this.#transfer = { snapshot: this.#replica.log.snapshot, offset: 0, isPartOut: false };
    const { snapshot, offset } = this.#transfer;
    const changes = withChanges ? pageFrom(snapshot.changes, offset) : [];
    const isLast = withChanges && offset + changes.length === snapshot.changes.length;
    this.#transfer.isPartOut ||= withChanges;
    const { index, term: lastTerm } = snapshot;
    this.#replica.send(this.voter, {
      type: 'installSnapshot',
      index,
      lastTerm,
      offset,
      changes,
      isLast,
      sentAtMs: this.#context.runtime.nowMs,
      acknowledged: this.#match,
    });
  }
}
