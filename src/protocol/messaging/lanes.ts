import { Forwarding, waitIn } from './forwarding.js';
import type { Link } from './link.js';
import type { Ask, Request } from './packets.js';
import { Quota } from './quota.js';

const MAX_IN_FLIGHT = 1024;
const MAX_IN_FLIGHT_MIB = 8;
const IDLE_LANES = 256;

interface Waiting {
  readonly request: Request;
  readonly forwarding: Forwarding;
}

interface Lane {
  readonly quota: Quota;
  readonly waiting: Set<Waiting>;
}

/**
 * Back-pressure. A process has only so much in flight for each member and topic, and the rest waits here. So a slow
 * handler slows its own callers, and nobody else's. All waits here too while the daemon is away.
 */
export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  #link: Link | undefined;
  #sweepAtSize = IDLE_LANES;

  set link(link: Link | undefined) {
    this.#link = link;
    for (const lane of this.#lanes.values()) this.#advance(lane);
  }

  readonly ask: Ask = (request, respond) => {
    const name = `${request.member ?? ''}\n${request.topic}`;
    const lane = this.#lanes.get(name) ?? this.#open(name);
    const forwarding = new Forwarding((answer) => {
      if (!answer.hasMore) this.#advance(lane);
      respond(answer);
    });
    forwarding.hold(waitIn(lane.waiting, { request, forwarding }));
    this.#advance(lane);
    return forwarding.abort;
  };

  /** An idle lane is kept for its next request, until there are many. */
  #open(name: string): Lane {
    const lane = { quota: new Quota(MAX_IN_FLIGHT, MAX_IN_FLIGHT_MIB), waiting: new Set<Waiting>() };
    if (this.#lanes.size >= this.#sweepAtSize) {
      for (const [other, { quota, waiting }] of this.#lanes)
        if (quota.size + waiting.size === 0) this.#lanes.delete(other);
      this.#sweepAtSize = 2 * this.#lanes.size + IDLE_LANES;
    }
    this.#lanes.set(name, lane);
    return lane;
  }

  #advance(lane: Lane): void {
    const { quota, waiting } = lane;
    if (waiting.size === 0) return;
    const link = this.#link;
    for (const next of waiting) {
      if (!link || !quota.hasRoomFor(next.request)) return;
      next.forwarding.pass(
        (request, respond) => quota.ask(link.ask, request, respond),
        next.request,
        () => {
          if (link !== this.#link) next.forwarding.hold(waitIn(waiting, next));
          return link !== this.#link;
        },
      );
    }
  }
}
