import type { Received, Route } from '../core/network.js';
import type { MessagesBody, RouterContext } from './context.js';
import { ABANDONED, STOPPING } from './failures.js';
import { Link } from './link.js';
import { type Abort, MAX_ACCEPTED_LINKS, type Request, type Respond } from './packets.js';

interface Accepted {
  readonly member: string;
  readonly route: Route;
  readonly link: Link;
  usedAtMs: number;
}

/** The streams on which other members ask this node. */
export class Callers {
  isClosed = false;
  /** By connection. */
  readonly #accepted = new Map<number | undefined, Accepted>();

  constructor(
    private readonly context: RouterContext,
    private readonly serve: (member: string, request: Request, respond: Respond) => Abort,
  ) {}

  get links(): Link[] {
    return Array.from(this.#accepted.values(), ({ link }) => link);
  }

  receive({ route, message: { cluster, from, to, body } }: Received<MessagesBody>): void {
    const { runtime } = this.context;
    const accepted = this.#accepted.get(route.connection);
    if (accepted) {
      accepted.usedAtMs = this.context.nowMs;
      accepted.link.receive(body.frame);
      return;
    }
    const isWelcome = cluster === runtime.self.cluster && to === runtime.self.id && body.frame[0]?.type === 'hello';
    if (isWelcome && !this.isClosed && this.#makeRoom()) this.#accept(from, route);
    else runtime.perform({ type: 'close', route });
  }

  close(route: Route): void {
    const accepted = this.#accepted.get(route.connection);
    if (!accepted) return;
    this.#accepted.delete(route.connection);
    this.context.runtime.perform({ type: 'close', route });
    accepted.link.close(ABANDONED);
  }

  /** Of one member, or of all. */
  closeAll(member?: string): void {
    for (const accepted of this.#accepted.values())
      if ((member ?? accepted.member) === accepted.member) this.close(accepted.route);
  }

  #accept(member: string, route: Route): void {
    const link = new Link(this.context, {
      serve: (request, respond) => this.serve(member, request, respond),
      transmit: (frame) => this.context.runtime.send(route, member, { type: 'messages', frame }),
      ended: () => this.close(route),
    });
    this.#accepted.set(route.connection, { member, route, link, usedAtMs: this.context.nowMs });
    link.send({ type: 'hello' });
  }

  /** Says `bye` on the idle stream that was used least recently. Its caller sends any unanswered request on a new one. */
  #makeRoom(): boolean {
    if (this.#accepted.size < MAX_ACCEPTED_LINKS) return true;
    let quietest: Accepted | undefined;
    for (const accepted of this.#accepted.values()) {
      const { link, usedAtMs } = accepted;
      if (link.load === 0 && link.isFlushed && usedAtMs < (quietest?.usedAtMs ?? Infinity)) quietest = accepted;
    }
    quietest?.link.sayBye(STOPPING);
    return quietest !== undefined && this.#accepted.delete(quietest.route.connection);
  }
}
