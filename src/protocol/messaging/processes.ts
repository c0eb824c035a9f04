import type { RouterContext } from './context.js';
import { PROCESS_LOST, unhandled } from './failures.js';
import { Forwarding, fanOut } from './forwarding.js';
import { Link } from './link.js';
import type { Ask, Packet } from './packets.js';

/** Of one process: its handlers, and one for each of its groups. */
const MAX_TOPICS = 2000;
/** Word of a new handler may lie unread in another socket, although it was written before the request was made. */
const SETTLE_MS = 1;

interface Attached {
  readonly link: Link;
  readonly topics: Set<string>;
  readonly isRemote: boolean;
}

/** The processes that use this node, and which of them handles what. */
export class Processes {
  readonly #attached = new Map<number, Attached>();
  /** By topic, in the order of their turns. */
  readonly #handlers = new Map<string, Set<Link>>();
  #remotes = 0;

  constructor(
    private readonly context: RouterContext,
    private readonly serve: Ask,
    private readonly dropsRequestsOf: (link: Link) => boolean,
  ) {}

  get links(): Link[] {
    return Array.from(this.#attached.values(), ({ link }) => link);
  }

  readonly ask: Ask = (request, respond) => {
    const forwarding = new Forwarding(respond);
    const deliver = (): void => {
      const links = this.#handlers.get(request.topic);
      if (!links) return void forwarding.refuse(unhandled(request));
      if (request.isBroadcast) return void forwarding.pass(fanOut([...links]), request);
      const link = nextAmong(links);
      // A process that is stopping leaves its requests to the others.
      forwarding.pass(link.ask, request, () => {
        if (links.has(link)) return false;
        deliver();
        return true;
      });
    };
    const mayMissOne = this.#remotes > 0 && (request.isBroadcast || !this.#handlers.has(request.topic));
    // Twice, since a thread that was kept waiting runs its timers before it reads.
    const settle = (then: () => void): void => forwarding.hold(this.context.after(SETTLE_MS, then));
    if (mayMissOne) settle(() => settle(deliver));
    else deliver();
    return forwarding.abort;
  };

  attach(process: number, isRemote: boolean): Link {
    const link: Link = new Link(this.context, {
      serve: this.serve,
      dropsRequests: () => this.dropsRequestsOf(link),
      transmit: (frame) => this.context.runtime.perform({ type: 'toProcess', process, frame }),
      ended: () => this.detach(process),
      topic: (topic, isHandled) => this.#list(attached, topic, isHandled),
    });
    const attached = { link, topics: new Set<string>(), isRemote };
    this.#attached.set(process, attached);
    this.#remotes += Number(isRemote);
    return link;
  }

  receive(process: number, frame: readonly Packet[]): void {
    this.#attached.get(process)?.link.receive(frame);
  }

  detach(process: number): void {
    const attached = this.#attached.get(process);
    if (!attached) return;
    this.#attached.delete(process);
    this.#remotes -= Number(attached.isRemote);
    for (const topic of attached.topics) this.#list(attached, topic, false);
    attached.link.close(PROCESS_LOST);
  }

  #list({ link, topics }: Attached, topic: string, isHandled: boolean): void {
    const links = this.#handlers.get(topic) ?? new Set();
    if (isHandled && topics.size < MAX_TOPICS) {
      topics.add(topic);
      this.#handlers.set(topic, links.add(link));
    } else if (!isHandled && topics.delete(topic) && links.delete(link) && links.size === 0) {
      this.#handlers.delete(topic);
    }
  }
}

/** They take turns, but one that is busier than the next is passed over. So a hung process gets little. */
function nextAmong(links: Set<Link>): Link {
  const [first, second] = links as unknown as [Link, Link?];
  if (!second) return first;
  links.delete(first);
  links.add(first);
  return second.owed < first.owed ? second : first;
}
