import type { MessagePort } from 'node:worker_threads';
import type { MembershipEffect } from '../../protocol/membership/io.js';
import { type ViewUpdate, viewUpdateOf } from '../../protocol/membership/view/feed.js';
import { Channel } from '../runtime/channel.js';

/** Tells the quorum actor what gossip reports, and all of it again when that actor is restarted. */
export class ViewFeed {
  readonly #channel = new Channel<never, ViewUpdate>(() => undefined);
  readonly #latest = new Map<string, ViewUpdate>();

  attach(port: MessagePort): void {
    this.#channel.attach(port);
    for (const [key, update] of this.#latest) this.#channel.postLatest(key, update);
  }

  observe(effect: MembershipEffect): void {
    const update = viewUpdateOf(effect);
    if (!update) return;
    if (update.kind === 'reaped') this.#latest.delete(update.key);
    else this.#latest.set(update.key, update);
    this.#channel.postLatest(update.key, update);
  }
}
