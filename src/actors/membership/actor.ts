import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import { messageOf } from '../../protocol/core/errors.js';
import type { MembershipEffect, MembershipInput, MembershipOptions } from '../../protocol/membership/io.js';
import { Membership } from '../../protocol/membership/membership.js';
import type { DetectorFigures, Member } from '../../protocol/membership/view/listing.js';
import { DetectorPool } from '../detector/pool.js';
import type { NetworkOrder } from '../network/actor.js';
import { Channel } from '../runtime/channel.js';
import { Driver } from '../runtime/driver.js';
import { endpointOf } from '../runtime/endpoint.js';
import { collectGarbageRegularly } from '../runtime/garbage.js';
import type { HostPulse } from './host-pulse.js';
import { type Snapshot, snapshotOf } from './snapshot.js';
import { ViewFeed } from './view-feed.js';

/** What the host's thread is told. `overflow` means that it fell so far behind that events were dropped. */
export type MembershipReport =
  Extract<MembershipEffect, { type: 'emit' | 'persist' | 'alone' | 'answer' | 'halt' }> | { readonly type: 'overflow' };

/** About 65,000 events. */
const REPORT_QUEUE_BYTES = 16 * 1024 * 1024;

/** Owns the table. It takes one message at a time, and answers pings itself, so a stuck actor is not seen as alive. */
export class MembershipActor {
  readonly #network = new Channel<MembershipInput, NetworkOrder>((input) => this.#driver.step(input));
  readonly #host = new Channel<MembershipInput, MembershipReport>(
    (input) => this.#driver.step(input),
    REPORT_QUEUE_BYTES,
  );
  readonly #detector = new DetectorPool((error) => this.#warnOfDetector(error));
  #options!: MembershipOptions;
  #membership!: Membership;
  #driver!: Driver<MembershipInput, MembershipEffect>;
  #viewFeed: ViewFeed | undefined;

  start(options: MembershipOptions, hasQuorum: boolean, pulse: HostPulse, host: MessagePort): void {
    if (hasQuorum) this.#viewFeed = new ViewFeed();
    this.#options = options;
    this.#membership = new Membership(options, Math.random, performance.now());
    this.#driver = new Driver(this.#membership, (effect) => this.#perform(effect));
    this.#host.attach(host);
    this.#driver.step({ type: 'tick' });
    setInterval(() => this.#driver.step({ type: 'hostSeen', beats: Atomics.load(pulse.beats, 0) }), pulse.intervalMs);
  }

  attachNetwork(port: MessagePort): void {
    this.#network.attach(port);
    this.#driver.step({ type: 'networkReset' });
  }

  attachQuorum(port: MessagePort): void {
    this.#viewFeed?.attach(port);
  }

  members(): Member[] {
    return this.#membership.members(performance.now());
  }

  detectorFigures(): DetectorFigures[] {
    return this.#membership.detectorFigures(performance.now());
  }

  snapshot(): Snapshot {
    return snapshotOf(this.#membership, this.#options, performance.now());
  }

  #perform(effect: MembershipEffect): void {
    this.#viewFeed?.observe(effect);
    switch (effect.type) {
      case 'send':
      case 'resolve':
        this.#network.post(
          effect,
          'message' in effect && 'view' in effect.message.body ? 64 * effect.message.body.view.length : 0,
        );
        break;
      case 'keep':
        this.#network.postLatest(effect.type, effect);
        break;
      case 'assess':
        void this.#detector
          .assess(effect.figures)
          .then((phis) => this.#driver.step({ type: 'assessed', tick: effect.tick, phis }));
        break;
      case 'emit':
        if (this.#host.post(effect)) break;
        this.#host.postLatest('overflow', { type: 'overflow' });
        // The last word on each member still gets through, so that the events add up to the table.
        this.#host.postLatest('id' in effect.event ? `/${effect.event.id}` : effect.event.event, effect);
        break;
      default:
        this.#host.postLatest(effect.type === 'answer' ? effect.ticket : effect.type, effect);
    }
  }

  #warnOfDetector(error: unknown): void {
    const message = `The detector actor stopped (${messageOf(error)}). The membership actor computes phi until it is back.`;
    this.#perform({ type: 'emit', event: { event: 'warning', code: 'ACTOR_RESTARTED', message } });
  }
}

collectGarbageRegularly();
expose(new MembershipActor(), endpointOf(workerData));
