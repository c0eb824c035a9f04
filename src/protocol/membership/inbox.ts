import { ANYONE, type DropCause, type Message, type Route } from '../core/network.js';
import type { Scheduler } from '../core/runtime.js';
import { quote } from '../core/text.js';
import type { Components } from './components.js';
import type { FullContext, MembershipBody } from './io.js';

/** Checks whom a message is from and for, and hands it to the component that decides on it. */
export class Inbox {
  constructor(
    private readonly context: FullContext,
    private readonly components: Components,
  ) {}

  receive(message: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.context;
    const { refuter, health } = this.components;
    const { cluster, from, boot, to, body } = message;
    if (cluster !== runtime.self.cluster) {
      this.#turnAway(message, route);
    } else if (from === runtime.self.id && boot === runtime.self.boot) {
      this.#heardSelf(body, route);
    } else if (to === runtime.self.id || to === ANYONE) {
      health.heardSomeone();
      if (body.type === 'ping' || (body.type === 'digest' && !body.isReply)) refuter.reached();
      this.#dispatch(message, route);
      this.#heardFrom(message, route);
    }
  }

  #dispatch(message: Message<MembershipBody>, route: Route): void {
    const { prober, antiEntropy, mergePolicy, pushPull, joiner } = this.components;
    const { from, body } = message;
    switch (body.type) {
      case 'ping':
        prober.onPing(body, from, route);
        break;
      case 'pingReq':
        prober.onPingReq(body, from, route);
        break;
      case 'ack':
        prober.onAck(body, route);
        this.components.withheld.review();
        break;
      case 'digest':
        antiEntropy.onDigest(body, message, route);
        if (body.hash === this.context.table.digest) mergePolicy.digestMatched();
        if (body.isReply) joiner.note((seeds) => seeds.answered(route.addr, from));
        break;
      case 'query':
      case 'queryReply':
        this.components.diagnostics.queryClient.receive(body, from, route);
        break;
      case 'updates':
        mergePolicy.read(body, route, from);
        break;
      case 'gossipRequest':
        mergePolicy.read(body, route, from);
        pushPull.onRequest(body, route, from);
        break;
      case 'gossipResponse':
        mergePolicy.read(body, route, from);
        if (body.isLast) joiner.note((seeds) => seeds.answered(route.addr, from));
        else joiner.viewArriving();
        break;
      default:
        // That one comes only from another cluster.
        body.type satisfies 'wrongCluster';
    }
  }

  /** Whoever hears from an accused member tells it the rumour, since only the member can refute it. */
  #heardFrom({ from, boot, body }: Message<MembershipBody>, route: Route): void {
    const { runtime, table, contacts } = this.context;
    const sender = table.get(from);
    if (!sender || from === runtime.self.id) return;
    if (sender.boot === boot) contacts.of(sender.id).heard(route.via, runtime.nowMs);
    // Never in answer to updates, or two nodes that will not refute could tell each other for ever.
    const isAccused = sender.boot !== boot || (sender.status !== 'ALIVE' && sender.verdict !== 'left');
    if (isAccused && body.type !== 'updates') this.components.broadcasts.tell(route, from, sender);
  }

  /** A node may list itself as a seed, or ping its own earlier boot at the same address. */
  #heardSelf(body: MembershipBody, route: Route): void {
    const { refuter, joiner, antiEntropy } = this.components;
    const { id } = this.context.runtime.self;
    if (body.type === 'ping') refuter.heardOwnPing();
    else if (body.type === 'digest' && body.isReply) joiner.note((seeds) => seeds.answered(route.addr, id));
    else antiEntropy.offer(route, id, true);
  }

  #turnAway({ cluster, from, body }: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.context;
    if (body.type === 'wrongCluster') {
      this.components.joiner.note((seeds) => seeds.wrongCluster(route.addr, cluster));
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

const OTHER_SENDER = 'See what else talks to this port.';

const ADVICE: Record<DropCause, string | undefined> = {
  unauthenticated:
    'it is not under any of this node’s keys. If that is a member, give both the same key: with none set, each user has a different one.',
  version: 'it is not in this node’s format. If that is a member, it runs a later version: upgrade this node.',
  malformed: `it is not a valid message. ${OTHER_SENDER}`,
  oversized: `it is over the size limit. ${OTHER_SENDER}`,
  slow: `it did not finish a message in time. ${OTHER_SENDER}`,
  overloaded: `more is arriving than this node can take. ${OTHER_SENDER}`,
  // Networks duplicate packets now and then.
  replayed: undefined,
};

export function warnOfDrop(runtime: Scheduler, cause: DropCause, addr: string): void {
  if (ADVICE[cause]) runtime.warn('BAD_TRAFFIC', `Refused traffic from ${addr}: ${ADVICE[cause]}`);
}
