import type { Inbound } from '../core/network.js';
import { type Cases, handle, type Reply } from '../core/operations.js';
import type { HelloClient } from './hello.js';
import { type HolderNotice, type QuorumContext, sendTo } from './io.js';
import { LeaderClient } from './leader-client.js';
import { LeaderRoute, type Way } from './leader-route.js';
import type { LeaderRequest, Relay, Relayable } from './messages.js';
import type { LeaderCall } from './operations.js';

/** Who sent a message, and the way back. */
export interface ReplyPath {
  readonly from: string;
  readonly boot: number;
  send(body: Relayable): void;
}

/** Carries calls to the leader and its words back: within this node, on a stream, or through another member. */
export class Calls {
  readonly readers: Cases<Relayable | Relay, Inbound> = {
    request: (body, source) => this.#read(body, source),
    response: (body, source) => this.#read(body, source),
    told: (body, source) => this.#read(body, source),
    relay: (relay, source) => this.#onRelay(relay, source),
  };
  readonly route: LeaderRoute;
  readonly #client: LeaderClient;
  readonly #handlers: Cases<Relayable, ReplyPath> = {
    request: (request, caller) => this.serve(request, caller),
    response: (response) => this.#client.onResponse(response),
    told: ({ notice }) => this.#notify(notice),
  };

  constructor(
    private readonly context: QuorumContext,
    hellos: HelloClient,
    { relays, problem }: { relays(): readonly string[]; problem(): string | undefined },
    private readonly serve: (request: LeaderRequest, caller: ReplyPath) => void,
  ) {
    this.route = new LeaderRoute(context, hellos, relays, () => {
      this.#client.routeChanged();
      // A new leader knows of no waiters, and the old one may not know the way to them.
      if (this.route.way) this.#notify({ type: 'askAgain' });
    });
    this.#client = new LeaderClient(context, this.route, problem, (way, request) => this.#send(way, request));
  }

  call(call: LeaderCall, reply: Reply): void {
    this.#client.call(call, reply);
  }

  #send({ leader, via }: Way, request: LeaderRequest): void {
    const { id, boot } = this.context.runtime.self;
    if (leader === id) {
      const self: ReplyPath = { from: id, boot, send: (body) => handle(this.#handlers, body, self) };
      self.send(request);
    } else {
      sendTo(
        this.context,
        via,
        via === leader ? request : { type: 'relay', from: id, boot, to: leader, body: request },
      );
    }
  }

  #read(body: Relayable, { from, boot, route }: Inbound): void {
    const send = (answer: Relayable): void => this.context.runtime.send(route, from, answer);
    handle(this.#handlers, body, { from, boot, send });
  }

  #onRelay(relay: Relay, source: Inbound): void {
    const { runtime } = this.context;
    const { from, boot, to, body } = relay;
    if (to !== runtime.self.id) {
      // One hop only, so nothing can circle.
      if (from === source.from) sendTo(this.context, to, relay);
      return;
    }
    const back = { type: 'relay', from: to, boot: runtime.self.boot, to: from } as const;
    const send = (answer: Relayable): void => runtime.send(source.route, source.from, { ...back, body: answer });
    if (body.type === 'response') this.route.isDetourProven = true;
    handle(this.#handlers, body, { from, boot, send });
  }

  #notify(notice: HolderNotice): void {
    this.context.runtime.perform({ type: 'leaseNotice', notice });
  }
}
