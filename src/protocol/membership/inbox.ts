import { ANYONE, type DropCause, type Inbound, type Received, type Route } from '../core/network.js';
import { type Cases, handle } from '../core/operations.js';
import type { Scheduler } from '../core/runtime.js';
import { quote } from '../core/text.js';
import type { Components } from './components.js';
import type { FullContext, MembershipBody } from './io.js';

/** Checks whom a message is from and for, and hands it to the component that decides on it. */
export function inboxOf(context: FullContext, components: Components): (received: Received<MembershipBody>) => void {
  const { runtime, table, contacts } = context;
  const { prober, health, withheld, antiEntropy, pushPull, broadcasts, refuter, mergePolicy, joiner } = components;
  const { self } = runtime;

  const readers: Cases<MembershipBody, Inbound> = {
    ...components.diagnostics.queryClient.readers,
    ping(ping, source) {
      const watch = source.route.via === 'datagram' ? components.watches.get(source.from) : undefined;
      prober.onPing(ping, source, watch?.target.boot === source.boot ? watch.onPing(ping) : undefined);
    },
    pingReq: (request, source) => prober.onPingReq(request, source),
    ack(ack, { route }) {
      prober.onAck(ack, route);
      withheld.review();
    },
    digest(digest, source) {
      antiEntropy.onDigest(digest, source);
      if (digest.isReply) joiner.note((seeds) => seeds.answered(source.route.addr, source.from));
    },
    updates: (updates, source) => mergePolicy.read(updates, source),
    gossipRequest(page, source) {
      mergePolicy.read(page, source);
      pushPull.onRequest(page, source);
    },
    gossipResponse(page, source) {
      mergePolicy.read(page, source);
      if (page.isLast) joiner.note((seeds) => seeds.answered(source.route.addr, source.from));
      else joiner.viewArriving();
    },
    // It comes only from another cluster.
    wrongCluster: () => undefined,
  };

  function read(body: MembershipBody, source: Inbound): void {
    const { from, boot, route } = source;
    health.heardSomeone();
    if (body.type === 'ping' || (body.type === 'digest' && !body.isReply)) refuter.wasReached = true;
    handle(readers, body, source);
    if ('hash' in body && body.hash === table.digest) mergePolicy.digestMatched();
    const sender = table.get(from);
    if (!sender || from === self.id) return;
    if (sender.boot === boot) contacts.of(sender.id).heard(route.via, runtime.nowMs);
    // Whoever hears from an accused member tells it the rumour, since only the member can refute it. But never in
    // answer to updates, or two nodes that will not refute could tell each other for ever.
    const isAccused = sender.boot !== boot || (sender.status !== 'ALIVE' && sender.verdict !== 'left');
    if (isAccused && body.type !== 'updates') broadcasts.tell(route, from, sender);
  }

  /** A node may list itself as a seed, or ping its own earlier boot at the same address. */
  function readOwn(body: MembershipBody, route: Route): void {
    if (body.type === 'ping') refuter.prevail();
    else if (body.type === 'digest' && body.isReply) joiner.note((seeds) => seeds.answered(route.addr, self.id));
    else antiEntropy.offer(route, self.id, true);
  }

  function turnAway(cluster: string, from: string, route: Route): void {
    const problem = `${quote(from)} at ${route.addr} is in the cluster ${quote(cluster)} and was turned away.`;
    runtime.send(route, from, { type: 'wrongCluster' });
    runtime.warn('WRONG_CLUSTER', `${problem} If it belongs here, set its "cluster" to ${quote(self.cluster)}.`);
  }

  return ({ message: { cluster, from, boot, to, body }, route }) => {
    if (cluster !== self.cluster) {
      if (body.type === 'wrongCluster') joiner.note((seeds) => seeds.wrongCluster(route.addr, cluster));
      else turnAway(cluster, from, route);
    } else if (from === self.id && boot === self.boot) readOwn(body, route);
    else if (to === self.id || to === ANYONE) read(body, { from, boot, to, route });
  };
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
