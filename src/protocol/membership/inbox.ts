import { ANYONE, type Message, type Route } from '../network.js';
import { quote } from '../text.js';
import type { Context } from './context.js';
import type { MembershipBody } from './messages.js';
import type { Parts } from './parts.js';

/** Checks whom a message is from and for, and hands it to the part that decides on it. */
export class Inbox {
  readonly #context: Context;
  readonly #parts: Parts;

  constructor(context: Context, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
  }

  receive(message: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.#context;
    const { ownRecord, health } = this.#parts;
    const { cluster, from, boot, to, body } = message;
    if (cluster !== runtime.self.cluster) {
      this.#turnAway(message, route);
    } else if (from === runtime.self.id && boot === runtime.self.boot) {
      this.#heardSelf(body, route);
    } else if (to === runtime.self.id || to === ANYONE) {
      health.heardSomeone();
      if (body.type === 'ping' || (body.type === 'digest' && !body.isReply)) ownRecord.reached();
      this.#dispatch(message, route);
      this.#heardFrom(message, route);
    }
  }

  #dispatch(message: Message<MembershipBody>, route: Route): void {
    const { prober, rounds, intake, exchange, dialler } = this.#parts;
    const { from, body } = message;
    switch (body.type) {
      case 'ping':
        prober.onPing(body, from, route);
        break;
      case 'pingFor':
        prober.onPingFor(body, from, route);
        break;
      case 'ack':
        prober.onAck(body, route);
        this.#parts.withheld.review();
        break;
      case 'digest':
        rounds.onDigest(body, message, route);
        if (body.hash === this.#context.table.digest) intake.digestMatched();
        if (body.isReply) dialler.note((seeds) => seeds.answered(route.addr, from));
        break;
      case 'query':
        this.#parts.canvass.onQuery(body, from, route);
        break;
      case 'queryReply':
        this.#parts.canvass.onReply(body);
        break;
      case 'news':
        intake.read(body, route, from);
        break;
      case 'gossipRequest':
        intake.read(body, route, from);
        exchange.onRequest(body, route, from);
        break;
      case 'gossipResponse':
        intake.read(body, route, from);
        if (body.isLast) dialler.note((seeds) => seeds.answered(route.addr, from));
        else dialler.viewArriving();
        break;
    }
  }

  /** Whoever hears from an accused member tells it the rumour, since only the member can refute it. */
  #heardFrom({ from, boot, body }: Message<MembershipBody>, route: Route): void {
    const { runtime, table, contacts } = this.#context;
    const sender = table.get(from);
    if (!sender || from === runtime.self.id) return;
    if (sender.boot === boot) contacts.of(sender.id).heard(route.via, runtime.nowMs);
    // Never in answer to news, or two nodes that will not refute could tell each other for ever.
    const isAccused = sender.boot !== boot || (sender.status !== 'ALIVE' && sender.verdict !== 'left');
    if (isAccused && body.type !== 'news') this.#parts.relay.tell(route, from, sender);
  }

  /** A node may list itself as a seed, or ping its own earlier boot at the same address. */
  #heardSelf(body: MembershipBody, route: Route): void {
    const { ownRecord, dialler, rounds } = this.#parts;
    const { id } = this.#context.runtime.self;
    if (body.type === 'ping') ownRecord.heardOwnPing();
    else if (body.type === 'digest' && body.isReply) dialler.note((seeds) => seeds.answered(route.addr, id));
    else rounds.offer(route, id, true);
  }

  #turnAway({ cluster, from, body }: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.#context;
    if (body.type === 'wrongCluster') {
      this.#parts.dialler.note((seeds) => seeds.wrongCluster(route.addr, cluster));
    } else {
      runtime.send(route, from, { type: 'wrongCluster' });
      const theirs = `${quote(from)} at ${route.addr} is in the cluster ${quote(cluster)}`;
      runtime.warn(
        'WRONG_CLUSTER',
        `${theirs} and was turned away. If it belongs here, set its "cluster" to ${quote(runtime.self.cluster)}.`,
      );
    }
  }
}
