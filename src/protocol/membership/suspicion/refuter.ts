// Only this module raises this node's incarnation. Two processes under one id would refute each other for ever, so a
// starting node keeps its record to itself until it has read a view and pinged any other boot in it. If that one
// answers, the younger stops.

import type { Route } from '../../core/network.js';
import { quote } from '../../core/text.js';
import type { Cancellable, Timer } from '../../core/timers.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { Echo, Prober } from '../probing/prober.js';
import type { Context } from '../view/context.js';
import { compareRecords } from '../view/merge.js';
import { isLive, type MemberRecord } from '../view/record.js';

/** On top of a probe: nothing is known yet of the way to a rival, which may be far off and need a stream. */
const RIVAL_PATIENCE_MS = 700;

/** Keeps this node's own record true: it refutes rumours, supersedes its earlier boots, and gives way in an id conflict. */
export class Refuter {
  /** Some node has called this one at its advertised address. */
  wasReached = false;
  /** The strongest record of another boot instance that is being pinged. */
  #rival: MemberRecord | undefined;
  #rivalProbe: Cancellable | undefined;
  #patience: Timer | undefined;
  #isAnnounced = false;

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
    private readonly broadcasts: BroadcastQueue,
  ) {}

  /** Until it knows that its id is free, a node keeps its record to itself, so that an id conflict disturbs nobody. */
  get isAnnounced(): boolean {
    return this.#isAnnounced;
  }

  update(change: Partial<Pick<MemberRecord, 'tags' | 'ready'>>): void {
    const { self } = this.context.table;
    const changed = { ...self, ...change };
    if (compareRecords(self, changed) !== 0) this.#reissue(changed, self.incarnation);
  }

  /** A peer's whole view has been read, and any rival in it is being pinged. */
  viewRead(route: Route, from: string): void {
    if (this.#isAnnounced || this.#rival) return;
    this.#announce();
    this.broadcasts.tell(route, from, this.context.table.self);
  }

  hear(rumour: MemberRecord, route: Route, from: string): void {
    const { runtime, table } = this.context;
    const order = compareRecords(rumour, table.self);
    const isOtherBoot = rumour.boot !== runtime.self.boot;
    if (isOtherBoot && (this.#rival || isLive(rumour)) && (order > 0 || !this.#isAnnounced)) {
      this.#challenge(rumour);
    } else if (!isOtherBoot && order > 0 && !this.wasReached) {
      // Refuting would only make it flap, and draw work to an address that nobody can dial.
      const { id, addr } = table.self;
      const other = table.records().find((record) => record.addr === addr && record.id !== id && isLive(record));
      runtime.warn(
        'ADVERTISE_UNREACHABLE',
        `No peer has reached this node at ${addr}${other ? `, which ${quote(other.id)} advertises too` : ''}, so they hold it ${rumour.status}. Set "advertise" to an address that they can dial, and open it for UDP and TCP.`,
      );
    } else if (order !== 0) {
      this.#refute(rumour);
      this.broadcasts.tell(route, from, table.self);
    }
  }

  #challenge(rival: MemberRecord): void {
    const isUnderWay = this.#rival !== undefined;
    if (!this.#rival || compareRecords(rival, this.#rival) > 0) this.#rival = rival;
    if (isUnderWay) return;
    this.#rivalProbe = this.prober.probe(rival, {
      answered: (echo) => (this.#isYoungerThan(rival, echo) ? this.#giveWay(rival) : this.prevail()),
      unanswered: () => {
        this.#patience = this.context.runtime.afterAbout(RIVAL_PATIENCE_MS, () => this.prevail());
      },
    });
  }

  /** No other instance is at the rival's address: the ping to it went unanswered, or came back to this node. */
  prevail(): void {
    if (!this.#rival) return;
    this.#rivalProbe?.cancel();
    this.#patience?.cancel();
    this.#refute(this.#rival);
    this.#rival = undefined;
  }

  #isYoungerThan(rival: MemberRecord, { uptimeMs, roundTripMs }: Echo): boolean {
    // The rival read its clock at some moment of the round trip. Within that doubt, the boot numbers decide.
    const leadMs = this.prober.uptimeMs - uptimeMs;
    const isDoubtful = leadMs >= 0 && leadMs <= roundTripMs + 1;
    return isDoubtful ? this.context.runtime.self.boot > rival.boot : leadMs < 0;
  }

  #giveWay({ id, addr }: MemberRecord): void {
    const message = `A node with the id ${quote(id)} is already running at ${addr}. Give this one its own "id" and "dataDir".`;
    this.context.runtime.perform({ type: 'halt', failure: { code: 'DUPLICATE_ID', message } });
  }

  /** Jumps above the rumour, not just above the own incarnation, which a lost disk may have set back. */
  #refute(rumour: MemberRecord): void {
    const { self } = this.context.table;
    if (rumour.incarnation >= self.incarnation) this.#reissue(self, rumour.incarnation);
    if (!this.#isAnnounced) this.#announce();
  }

  #reissue(record: MemberRecord, above: number): void {
    this.context.table.merge({ ...record, incarnation: Math.min(above + 1, Number.MAX_SAFE_INTEGER) });
    if (this.#isAnnounced) this.broadcasts.enqueue(record.id);
  }

  #announce(): void {
    this.#isAnnounced = true;
    this.broadcasts.enqueue(this.context.runtime.self.id);
  }
}
