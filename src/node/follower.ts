import { systemClock } from '../actors/runtime/clocks.js';
import type { NodeEvent } from '../api/events.js';
import { Mirror, type Snapshot } from '../api/mirror.js';
import type { Cancellable } from '../protocol/core/timers.js';
import { SYNC_MS } from '../protocol/membership/view/feed.js';
import { canonicalTags } from '../protocol/membership/view/record.js';
import type { MemberChange } from '../protocol/membership/view/status.js';
import { KnownRoster } from '../protocol/roster/known-roster.js';

const looksOf = ({ status, addr, ready, cordoned, planned, tags }: MemberChange): string =>
  [status, addr, ready, cordoned, planned, canonicalTags(tags)].join();

/**
 * Makes one sequence of events out of those of any number of a daemon's runs. A new run says everything again, and only
 * what has changed is passed on. It relearns the members from its peers, so one is reaped only if it stays unmentioned.
 */
export class Follower {
  readonly mirror = new Mirror();
  readonly #roster: KnownRoster;
  #unconfirmed = new Set<string>();
  #sync: Cancellable | undefined;

  constructor(private readonly emit: (event: NodeEvent) => void) {
    this.#roster = new KnownRoster(emit);
  }

  restart({ members, joined, leader, roster }: Snapshot): void {
    const admitted = roster.members.map(({ id }) => id);
    this.close();
    this.#unconfirmed = new Set(this.mirror.members.keys());
    for (const member of members) this.take(member);
    if (joined) this.take({ event: 'joined' });
    if (leader) this.take(leader);
    this.take({ event: 'roster', epoch: roster.epoch, size: admitted.length, admitted, evicted: [] });
    if (this.#unconfirmed.size === 0) return;
    this.#sync = systemClock.at(systemClock.nowMs + SYNC_MS, () => {
      for (const id of this.#unconfirmed) this.take({ event: 'reaped', id });
    });
  }

  take(event: NodeEvent): void {
    const news = this.#newsIn(event);
    if ('id' in event) this.#unconfirmed.delete(event.id);
    this.mirror.apply(event);
    if (event.event === 'roster') this.#roster.learn(event.epoch, this.mirror.roster);
    else if (news) this.emit(news);
  }

  close(): void {
    this.#sync?.cancel();
  }

  #newsIn(event: NodeEvent): NodeEvent | false {
    const { members, hasJoined, leader } = this.mirror;
    if (event.event === 'joined') return !hasJoined && event;
    if (event.event === 'leader') return (event.leader !== leader?.leader || event.term !== leader.term) && event;
    if (event.event !== 'member') return event;
    const known = members.get(event.id);
    return (!known || looksOf(known) !== looksOf(event)) && { ...event, previous: known?.status ?? null };
  }
}
