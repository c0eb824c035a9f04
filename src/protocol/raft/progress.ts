import { lessDrift } from '../core/fencing.js';
import { pageFrom } from '../core/paging.js';
import { median } from '../core/statistics.js';
import type { RaftHost } from './host.js';
import type { AppendEntries, AppendEntriesResponse, InstallSnapshot, Stamp } from './messages.js';
import type { Replica } from './replica.js';
import type { Snapshot, Voter } from './stored.js';

/** Appends that carry entries and are not yet answered. */
const MAX_IN_FLIGHT = 16;
const NEARLY_ALL_ENTRIES = 1000;
const ROUND_TRIP_SAMPLES = 21;

/** The leader's side of one follower: what it has, what is on its way, and what it has promised. */
export class Progress<Command> {
  /** Its node's last answer came from another store. */
  isLost = false;
  /** Unknown until it has answered. */
  featureLevel: number | undefined;
  #matchIndex = 0;
  #nextIndex: number;
  #promisedUntilMs = -Infinity;
  #answeredAtMs = -Infinity;
  /** The last index of each append in flight. */
  #inFlight: number[] = [];
  #rewoundAtMs = -Infinity;
  #transfer: { readonly snapshot: Snapshot<Command>; offset: number; isPartOut: boolean } | undefined;
  readonly #roundTripsMs: number[] = [];
  #responses = 0;
  #sentAtMs = -Infinity;
  /** Entries are being kept back, to go together. */
  #isSpared = false;

  constructor(
    private readonly host: RaftHost<Command>,
    private readonly replica: Replica<Command>,
    readonly voter: Voter,
  ) {
    this.#nextIndex = replica.log.lastIndex + 1;
  }

  get matchIndex(): number {
    return this.#matchIndex;
  }

  /** Until when, on the leader's clock, this follower is sure to vote for nobody. */
  get promisedUntilMs(): number {
    return this.#promisedUntilMs;
  }

  /** It has answered within the last few heartbeats. */
  get isResponsive(): boolean {
    const { runtime, settings } = this.host;
    return runtime.nowMs - this.#answeredAtMs < settings.electionTimeoutMs / 2;
  }

  /** It has been sent all that is committed, or is about to be, and has confirmed nearly all. */
  get isCaughtUp(): boolean {
    const { commitIndex } = this.replica;
    const isSent = this.#nextIndex > commitIndex || this.#isSpared;
    return isSent && this.#matchIndex > 0 && this.#matchIndex + NEARLY_ALL_ENTRIES >= commitIndex;
  }

  /** A compaction now would cost it a whole snapshot. */
  get needsLog(): boolean {
    return this.isResponsive && (this.#isSpared || !this.isCaughtUp);
  }

  /** The median, once there are enough samples. It includes the follower's flush. */
  get roundTripMs(): number | undefined {
    if (this.#roundTripsMs.length < ROUND_TRIP_SAMPLES) return undefined;
    return median(this.#roundTripsMs);
  }

  /** A heartbeat is an append after all that was sent, so it also finds out whether any of that was lost. */
  heartbeat(): void {
    if (this.replica.log.termAt(this.#nextIndex - 1) === undefined) this.#sendInstallSnapshot(false);
    else this.#sendAppendEntries(this.#isSpared && this.#inFlight.length < MAX_IN_FLIGHT);
  }

  /** For a follower that no commit waits for. While entries keep coming, it gets them with its heartbeats. */
  sendSpare(): void {
    const { runtime, settings } = this.host;
    const unsent = this.replica.log.lastIndex + 1 - this.#nextIndex;
    const isBusy = runtime.nowMs - this.#sentAtMs < 2 * settings.heartbeatMs;
    if (isBusy && unsent > 0 && unsent <= NEARLY_ALL_ENTRIES / 2) this.#isSpared = true;
    else this.sendPending();
  }

  sendPending(): void {
    this.#isSpared = false;
    const { log } = this.replica;
    if (log.termAt(this.#nextIndex - 1) === undefined) {
      if (!this.#transfer?.isPartOut && this.isResponsive) this.#sendInstallSnapshot(true);
      return;
    }
    while (this.#nextIndex <= log.lastIndex && this.#inFlight.length < MAX_IN_FLIGHT) this.#sendAppendEntries(true);
  }

  onResponse({ success, index, snapshotOffset, sentAtMs, promiseMs, featureLevel }: AppendEntriesResponse): void {
    const { runtime, settings } = this.host;
    // From when it was sent, not answered: the follower's promise began at some time between the two.
    const reliableMs = lessDrift(Math.min(promiseMs, settings.electionTimeoutMs), settings.maxClockDrift);
    this.#promisedUntilMs = Math.max(this.#promisedUntilMs, sentAtMs + reliableMs);
    this.#answeredAtMs = runtime.nowMs;
    this.isLost = false;
    this.featureLevel = featureLevel;
    this.#roundTripsMs[this.#responses++ % ROUND_TRIP_SAMPLES] = runtime.nowMs - sentAtMs;

    if (success) {
      this.#matchIndex = Math.max(this.#matchIndex, index);
      this.#nextIndex = Math.max(this.#nextIndex, index + 1);
      while ((this.#inFlight[0] ?? Infinity) <= index) this.#inFlight.shift();
      if (this.#transfer && index >= this.#transfer.snapshot.index) this.#transfer = undefined;
    } else if (sentAtMs >= this.#rewoundAtMs) {
      // Refusals of what was sent before the last rewind say nothing new.
      this.#rewoundAtMs = runtime.nowMs;
      this.#nextIndex = Math.max(this.#matchIndex, index) + 1;
      this.#inFlight = [];
      if (this.#transfer) Object.assign(this.#transfer, { offset: snapshotOffset, isPartOut: false });
    }
  }

  #sendAppendEntries(withEntries: boolean): void {
    const { log, commitIndex: leaderCommit } = this.replica;
    const prevLogIndex = this.#nextIndex - 1;
    const prevLogTerm = log.termAt(prevLogIndex) as number;
    const entries = withEntries ? log.pageFrom(this.#nextIndex) : [];
    this.#nextIndex += entries.length;
    if (withEntries) {
      this.#inFlight.push(this.#nextIndex - 1);
      this.#sentAtMs = this.host.runtime.nowMs;
    }
    this.#send({ type: 'appendEntries', prevLogIndex, prevLogTerm, entries, leaderCommit });
  }

  #sendInstallSnapshot(withChanges: boolean): void {
    // A transfer that has begun keeps its snapshot, or a busy leader would compact it away again and again.
    if (!this.#transfer?.offset && !this.#transfer?.isPartOut)
      this.#transfer = { snapshot: this.replica.log.snapshot, offset: 0, isPartOut: false };
    const { snapshot, offset } = this.#transfer;
    const changes = withChanges ? pageFrom(snapshot.changes, offset) : [];
    const done = withChanges && offset + changes.length === snapshot.changes.length;
    this.#transfer.isPartOut ||= withChanges;
    const { index: lastIncludedIndex, term: lastIncludedTerm } = snapshot;
    this.#send({ type: 'installSnapshot', lastIncludedIndex, lastIncludedTerm, offset, changes, done });
  }

  #send(request: Omit<AppendEntries<Command>, keyof Stamp> | Omit<InstallSnapshot<Command>, keyof Stamp>): void {
    this.replica.send(this.voter, { sentAtMs: this.host.runtime.nowMs, acknowledged: this.#matchIndex, ...request });
  }
}
