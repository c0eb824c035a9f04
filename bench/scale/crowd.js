import { randomInt } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { paginate } from '../../dist/protocol/membership/gossip/pages.js';
import { DEFAULT_SETTINGS } from '../../dist/protocol/membership/view/settings.js';
import { nextEvent } from '../kit/timing.js';
import { BOOT, openPeer } from './peer.js';

const { detector, gossip } = DEFAULT_SETTINGS;
/** A real node's pace. */
const [PAGE_BYTES, PAGE_GAP_MS] = [32 * 1024, 15];
const DIGESTS_AT_ONCE = 200;
/** The gossip that a node must hear from a member before it has a phi for it. */
export const DIGESTS_FOR_PHI = detector.minSamples + 1;

export const rumoursOf = (count, addr) =>
  Array.from({ length: count }, (_, index) => ({
    record: {
      ...{ id: `member-${index}`, addr, incarnation: 1, status: 'ALIVE', boot: BOOT, ready: true, reports: [] },
      tags: { role: 'cache', zone: `zone-${index % 3}` },
    },
    deadForMs: 0,
  }));

/** Every member but the real node, played from one port. */
export class Crowd {
  /** What the node has sent in updates and views, without encryption or any header. */
  recordBytes = 0;
  #heard = new EventEmitter();
  #hash = 0;
  #peer;
  #rumours;
  #chatter;

  /** `onMessage` also hears all but pings, and may answer for the member that is meant. */
  static async gather(count, target, onMessage = () => undefined) {
    const crowd = new Crowd();
    crowd.#peer = await openPeer(target, (body, bytes, member) => {
      crowd.#hear(body, bytes);
      onMessage(body, member);
    });
    crowd.#rumours = rumoursOf(count, crowd.#peer.addr);
    await crowd.#drain();
    await crowd.offerView();
    crowd.#chatter = setInterval(() => crowd.#chat(), gossip.intervalMs);
    return crowd;
  }

  disperse() {
    clearInterval(this.#chatter);
  }

  /** The node reads a whole view, and answers with what that lacked. */
  async offerView() {
    const pages = [...paginate(this.#rumours, [], PAGE_BYTES)];
    for (const { view } of pages.slice(0, -1)) {
      this.#request(view, false);
      await sleep(PAGE_GAP_MS);
    }
    this.#request(pages.at(-1).view, true);
    await this.#next('lastPage');
  }

  /** The node writes a whole view. */
  async askForView() {
    this.#request([], true);
    await this.#next('lastPage');
  }

  /** Tells the node of one member's new incarnation, and resolves when it passes that on. */
  async changeOne() {
    const rumour = this.#anyRumour();
    rumour.record = { ...rumour.record, incarnation: rumour.record.incarnation + 1, tags: { role: 'queue' } };
    this.#peer.send('datagram', rumour.record.id, { type: 'updates', view: [rumour], cordons: [] });
    await this.#next('updates');
  }

  /** Does in seconds what hours of gossip would: the node comes to hold a phi for every member. */
  async age() {
    for (let round = 0; round < DIGESTS_FOR_PHI; round++) {
      for (const [index, { record }] of this.#rumours.entries()) {
        this.#sendDigest('stream', record.id);
        if (index % DIGESTS_AT_ONCE === 0) await this.#drain();
      }
    }
  }

  /** What one node hears each second in a real cluster of any size. */
  #chat() {
    for (const { record } of this.#rumours.slice(0, detector.watchers)) {
      this.#peer.send('datagram', record.id, { type: 'ping', nonce: 1 });
    }
    for (let sent = 0; sent < gossip.fanout; sent++) this.#sendDigest('datagram', this.#anyRumour().record.id);
  }

  /** Resolves once the stream is open, and the node has read all that was sent on it. */
  #drain() {
    this.#peer.send('stream', this.#rumours[0].record.id, { type: 'ping', nonce: 2 });
    return this.#next('ack 2');
  }

  #hear(body, bytes) {
    if (body.view) this.recordBytes += bytes;
    if (body.type === 'digest') this.#hash = body.hash;
    if (body.type === 'ack') this.#heard.emit(`ack ${body.nonce}`);
    if (body.type === 'updates') this.#heard.emit('updates');
    if (body.isLast) this.#heard.emit('lastPage');
  }

  #request(view, isLast) {
    this.#peer.send('stream', this.#rumours[0].record.id, { type: 'gossipRequest', view, cordons: [], isLast });
  }

  #sendDigest(via, from) {
    this.#peer.send(via, from, { type: 'digest', hash: this.#hash, isReply: false });
  }

  #anyRumour() {
    return this.#rumours[randomInt(this.#rumours.length)];
  }

  #next(event) {
    return nextEvent(this.#heard, event, `the node's ${event}`);
  }
}
