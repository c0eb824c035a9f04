import type { Failure } from '../core/errors.js';
import { refuse } from './failures.js';
import type { Abort, Ask, Request, Respond } from './packets.js';

/** Counts the requests that are under way, and their bodies. */
export class Quota {
  size = 0;
  #bytes = 0;

  constructor(
    private readonly maxRequests: number,
    private readonly maxMib: number,
    private readonly whose = 'This process',
  ) {}

  hasRoomFor({ body }: Request): boolean {
    return this.size < this.maxRequests && this.#bytes + body.length <= this.maxMib * 2 ** 20;
  }

  /** Refuses what is past the limit. The count has fallen by the time of the last answer. */
  ask(ask: Ask, request: Request, respond: Respond): Abort {
    if (!this.hasRoomFor(request)) return refuse(respond, this.#excess);
    const { length } = request.body;
    this.size++;
    this.#bytes += length;
    return ask(request, (answer) => {
      if (!answer.hasMore) {
        this.size--;
        this.#bytes -= length;
      }
      respond(answer);
    });
  }

  get #excess(): Failure {
    const message = `${this.whose} may have ${this.maxRequests} messages under way, or ${this.maxMib} MiB. Try again when some have been answered.`;
    return { code: 'LIMIT_EXCEEDED', message };
  }
}
