import { messageOf } from '../../protocol/core/errors.js';
import { type Cases, handle, type Reply } from '../../protocol/core/operations.js';
import type { Answer } from '../../protocol/core/runtime.js';
import type { MembershipEffect, MembershipInput, MembershipOptions } from '../../protocol/membership/io.js';
import { Membership } from '../../protocol/membership/membership.js';
import type { MembershipCall } from '../../protocol/membership/operations.js';
import { keyOf } from '../../protocol/membership/view/feed.js';
import { DetectorPool } from '../detector/pool.js';
import { type NetworkOrder, queueOf } from '../network/routing.js';
import { Channel } from '../runtime/channel.js';
import { systemClock } from '../runtime/clocks.js';
import { Driver } from '../runtime/driver.js';
import type { Actor, Clock, Port } from '../runtime/platform.js';
import type { Checkpoint } from '../runtime/supervisor.js';
import type { HostPulse } from './host-pulse.js';

export interface MembershipStart extends MembershipOptions {
  readonly pulse?: HostPulse;
  readonly hasQuorum?: boolean;
}

export type MembershipReport = Extract<MembershipEffect, { type: 'view' | 'emit' | 'persist' | 'halt' }>;

type Host = Channel<never, MembershipReport | Checkpoint<MembershipOptions>>;
export type Assess = (figures: Float64Array, done: (phis: Float64Array) => void) => void;

/** About what a record takes on the wire. */
const RECORD_BYTES = 64;

/** Owns the table. It takes one message at a time, and answers pings itself, so a stuck actor is not seen as alive. */
export class MembershipActor implements Actor<MembershipCall> {
  readonly driver: Driver<MembershipInput, MembershipEffect>;
  readonly #network: Channel<MembershipInput, NetworkOrder>;
  readonly #effects: Cases<Exclude<MembershipEffect, Answer>> = {
    send: (send) => {
      const { body } = send.message;
      this.#network.post(send, 'view' in body ? RECORD_BYTES * body.view.length : 0, queueOf(body));
    },
    resolve: (order) => this.#network.post(order),
    keep: (order) => this.#network.postLatest(order.type, order),
    assess: ({ tick, figures }) => this.assess(figures, (phis) => this.driver.step({ type: 'assessed', tick, phis })),
    view: (change) => {
      const key = keyOf(change.update);
      if (this.#isQuorumReading) this.#network.postLatest(key, change);
      this.#report(key, change);
    },
    emit: (report) => this.#report(report.event.code, report),
    checkpoint: (report) => this.host.postLatest(Object.keys(report.options).join(), report),
    persist: (report) => this.host.postLatest(report.type, report),
    halt: (report) => this.host.postLatest(report.type, report),
  };
  /** It has had its snapshot, which no change may come before. */
  #isQuorumReading = false;

  constructor(
    clock: Clock,
    private readonly membership: Membership,
    private readonly host: Host,
    private readonly assess: Assess,
    /** It is on the network actor's thread, and reads the view. */
    private readonly hasQuorum = false,
  ) {
    this.#network = new Channel(clock, (input) => this.driver.step(input));
    this.driver = new Driver(clock, membership, (effect) => handle(this.#effects, effect));
    this.driver.step({ type: 'tick' });
  }

  handle(call: MembershipCall, reply: Reply): void {
    this.driver.call(call, reply);
  }

  attach(port: Port): void {
    this.#network.attach(port);
    this.#isQuorumReading = this.hasQuorum;
    if (this.hasQuorum)
      for (const update of this.membership.snapshotOfView())
        this.#network.postLatest(keyOf(update), { type: 'view', update });
    this.driver.step({ type: 'networkReset' });
  }

  /** If the host is too far behind, the last word on each member still gets through, so the events add up to the table. */
  #report(key: string, report: MembershipReport): void {
    if (this.host.post(report)) return;
    const message = 'Events were dropped while the main thread was busy. The latest for each member follows.';
    this.host.postLatest('overflow', { type: 'emit', event: { event: 'warning', code: 'EVENTS_DROPPED', message } });
    this.host.postLatest(key, report);
  }
}

export default function start({ pulse, hasQuorum, ...options }: MembershipStart, host: Host): MembershipActor {
  const detector = new DetectorPool((error) => {
    const message = `The detector actor stopped (${messageOf(error)}). The membership actor computes phi until it is back.`;
    host.post({ type: 'emit', event: { event: 'warning', code: 'ACTOR_RESTARTED', message } });
  });
  const membership = new Membership(options, Math.random, systemClock.nowMs);
  const assess: Assess = (figures, done) => detector.assess(figures).then(done);
  const actor = new MembershipActor(systemClock, membership, host, assess, hasQuorum);
  if (pulse)
    setInterval(() => actor.driver.step({ type: 'hostSeen', beats: Atomics.load(pulse.beats, 0) }), pulse.intervalMs);
  return actor;
}
