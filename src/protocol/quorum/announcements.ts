import { ANYONE, type Inbound, type Route, streamTo } from '../core/network.js';
import type { Cases } from '../core/operations.js';
import { choose } from '../core/random.js';
import { quote } from '../core/text.js';
import type { Lineage } from '../raft/stored.js';
import { KnownRoster } from '../roster/known-roster.js';
import { IDS_PER_CHANGE } from '../roster/roster-table.js';
import { type QuorumContext, sendTo } from './io.js';
import type {
  Announcement,
  LeaderBeat,
  LogProgress,
  Notice,
  NoticeRequest,
  RosterPage,
  RosterRequest,
} from './messages.js';

const REPAIR_INTERVAL_MS = 2000;
/** A fetch that has been silent this long is given up for another source. */
const FETCH_PATIENCE_MS = 1000;
const CONFLICT_MEMORY_MS = 30_000;

function compareAnnouncements(a: Announcement, b: Announcement): number {
  return a.generation - b.generation || a.term - b.term || a.index - b.index || a.serial - b.serial;
}

/** Spreads the leader's announcement and the committed roster between ring neighbours, so that members put no steady load on the leader. */
export class LeaderAnnouncements {
  readonly readers: Cases<Notice | NoticeRequest | RosterRequest | RosterPage, Inbound> = {
    notice: (notice, source) => this.#onNotice(notice, source),
    noticeRequest: (_, { from, route }) => this.latest && this.#tell(route, from),
    rosterPage: (page, source) => this.#onRosterPage(page, source),
    rosterRequest: ({ offset }, { from, route }) => {
      const ids = this.roster.ids.slice(offset, offset + IDS_PER_CHANGE);
      const isLast = offset + IDS_PER_CHANGE >= this.roster.ids.length;
      this.context.runtime.send(route, from, { type: 'rosterPage', epoch: this.roster.epoch, offset, ids, isLast });
    },
  };
  readonly roster: KnownRoster;
  latest: Announcement | undefined;
  #conflict = { atMs: -Infinity, problem: '' };
  #hasChanged = false;
  #isCurrentUntilMs = -Infinity;
  #told: readonly string[] = [];
  #fetch: { readonly from: string; heardAtMs: number; epoch: number; ids: string[] } | undefined;

  constructor(
    private readonly context: QuorumContext,
    private readonly progress: () => LogProgress | undefined,
  ) {
    const { runtime, view } = context;
    this.roster = new KnownRoster((event) => runtime.emit(event));
    runtime.every(REPAIR_INTERVAL_MS, () => {
      const addr = choose(runtime.random, view.neighbours);
      if (addr && (runtime.nowMs > this.#isCurrentUntilMs || this.conflict))
        this.#tell(streamTo(addr, 'consensus'), ANYONE);
    });
  }

  /** Set while a second quorum is being heard in this cluster. */
  get conflict(): string | undefined {
    const { atMs, problem } = this.#conflict;
    return this.context.runtime.nowMs - atMs < CONFLICT_MEMORY_MS ? problem : undefined;
  }

  conflictWith(id: string): void {
    const { runtime } = this.context;
    const problem = `${quote(id)} follows another quorum, which was set up or recovered apart from this one. No lease is granted or renewed until one side is stopped. Restart its nodes with the same "quorum" as the rest, and empty data directories.`;
    this.#conflict = { atMs: runtime.nowMs, problem };
    runtime.warn('QUORUM_CONFLICT', problem);
  }

  post(announcement: Announcement): void {
    if (this.latest && compareAnnouncements(announcement, this.latest) <= 0) return;
    // A later generation outranks both sides.
    if (this.latest && announcement.generation > this.latest.generation) this.#conflict.atMs = -Infinity;
    this.latest = announcement;
    this.#hasChanged = true;
  }

  /** That leader's term is over, and nobody is known to follow. */
  announceVacancy(last: Announcement): void {
    this.post({ ...last, leader: '', serial: last.serial + 1 });
  }

  learnRoster(epoch: number, ids: Iterable<string>): void {
    if (this.roster.learn(epoch, ids)) this.#hasChanged = true;
  }

  /** Returns false for one from a rival quorum. While beats show that nothing was missed here, they stand in for the repair. */
  onBeat(beat: LeaderBeat, from: string): boolean {
    const { group, term, serial } = this.latest ?? {};
    if (this.#isRival(beat)) {
      this.conflictWith(from);
      return false;
    }
    const hasLatest = group === beat.group && term === beat.term && serial === beat.announcementSerial;
    if (hasLatest && this.roster.epoch === beat.epoch)
      this.#isCurrentUntilMs = this.context.runtime.nowMs + 1.5 * REPAIR_INTERVAL_MS;
    else if (group !== beat.group) this.#isCurrentUntilMs = -Infinity;
    return true;
  }

  #onNotice(notice: Notice, { from, route }: Inbound): void {
    const { runtime, settings } = this.context;
    const { announcement, epoch } = notice;
    if (announcement.store?.kind !== settings.store || this.#isRival(announcement)) {
      this.conflictWith(announcement.leader || from);
      // It is the leader that must stop granting, and it may be no neighbour of the other side.
      if (this.latest && ![runtime.self.id, from].includes(this.latest.leader))
        sendTo(this.context, this.latest.leader, notice);
      return;
    }
    this.post(announcement);
    if (compareAnnouncements(announcement, this.latest as Announcement) < 0 || epoch < this.roster.epoch)
      this.#tell(route, from);
    const isFetching = this.#fetch && runtime.nowMs - this.#fetch.heardAtMs < FETCH_PATIENCE_MS;
    if (epoch <= this.roster.epoch || isFetching) return;
    this.#fetch = { from, heardAtMs: runtime.nowMs, epoch, ids: [] };
    runtime.send(route, from, { type: 'rosterRequest', offset: 0 });
  }

  #onRosterPage({ epoch, offset, ids, isLast }: RosterPage, { from, route }: Inbound): void {
    const { runtime } = this.context;
    const fetch = this.#fetch;
    if (fetch?.from !== from || offset !== fetch.ids.length) return;
    // Pages of two epochs must never be joined.
    const isTorn = offset > 0 && epoch !== fetch.epoch;
    Object.assign(fetch, { heardAtMs: runtime.nowMs, epoch, ids: isTorn ? [] : [...fetch.ids, ...ids] });
    if (isTorn || !isLast) {
      runtime.send(route, from, { type: 'rosterRequest', offset: fetch.ids.length });
    } else {
      this.#fetch = undefined;
      this.learnRoster(epoch, fetch.ids);
    }
  }

  /** Tells every neighbour what is new here, and a new neighbour everything. */
  flush(): void {
    const { neighbours, hasJoined } = this.context.view;
    if (!hasJoined || (!this.#hasChanged && neighbours === this.#told)) return;
    for (const addr of neighbours)
      if (this.#hasChanged || !this.#told.includes(addr)) this.#tell(streamTo(addr, 'consensus'), ANYONE);
    this.#hasChanged = false;
    this.#told = neighbours;
  }

  /** With nothing to tell, it asks. */
  #tell(route: Route, to: string): void {
    const notice =
      this.latest &&
      ({ type: 'notice', announcement: this.latest, epoch: this.roster.epoch, progress: this.progress() } as const);
    this.context.runtime.send(route, to, notice ?? { type: 'noticeRequest' });
  }

  #isRival({ generation, group }: Lineage): boolean {
    return generation === this.latest?.generation && group !== this.latest.group;
  }
}
