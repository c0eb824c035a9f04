/** Where a message goes, or came from. */
export interface Route {
  readonly via: 'datagram' | 'stream';
  readonly addr: string;
  /** Set on a stream that the peer dialled: a reply goes back on it, or nowhere. */
  readonly connection?: number;
  /** Picks the stream to dial. `gossip` if it is left out. */
  readonly traffic?: TrafficClass;
  /** Tells streams of users' messages apart, since nothing on one may be taken for the next one's. */
  readonly serial?: number;
  /** Set on what arrives by a stream that this node dialled. */
  readonly localPort?: number;
}

/**
 * Each class has its own stream to an address, and its own queue between threads, so that none waits behind another or
 * crowds it out. The most urgent comes first.
 */
export const TRAFFIC_CLASSES = [
  // Little but pings, so that the stream is idle when its far end dies, and ends with a FIN.
  'watch',
  'consensus',
  'gossip',
  // Its stream is never kept, since a firewall may let only the old ones through, and doctor must find that.
  'diagnostics',
  // Users' messages. The router opens and closes their streams, which have limits of their own.
  'messages',
] as const;
export type TrafficClass = (typeof TRAFFIC_CLASSES)[number];

export const datagramTo = (addr: string): Route => ({ via: 'datagram', addr });
export const streamTo = (addr: string, traffic?: TrafficClass): Route => ({ via: 'stream', addr, traffic });

/** Names the one dialled stream that carries a route. */
export const streamKey = ({ addr, traffic = 'gossip', serial }: Route): string => `${traffic} ${serial ?? addr}`;

/** Whether a dialled stream stays open although idle. Only the watch stream would show that its host has vanished. */
export const isKept = (
  { addr, traffic }: Route,
  neighbours: readonly string[],
  isUp: (key: string) => boolean | undefined,
): boolean =>
  traffic === 'messages' ||
  (traffic !== 'diagnostics' && neighbours.includes(addr) && isUp(streamKey(streamTo(addr, 'watch'))) === true);

/** The recipient of a message to a seed, whose id is not known yet. */
export const ANYONE = '';

export interface Message<Body> {
  readonly cluster: string;
  readonly from: string;
  /** The sender's boot instance: a random number drawn at each start. */
  readonly boot: number;
  readonly to: string;
  readonly body: Body;
}

/** Who sent a message, and the way back. */
export interface Inbound extends Pick<Message<unknown>, 'from' | 'boot' | 'to'> {
  readonly route: Route;
}

export interface Send<Body> {
  readonly type: 'send';
  readonly route: Route;
  readonly message: Message<Body>;
}

export interface Received<Body> {
  readonly type: 'received';
  readonly route: Route;
  readonly message: Message<Body>;
}

/** How a stream that this node dialled came to an end. */
export type StreamEnd =
  /** Nothing listens there. */
  | 'refused'
  /** Something listens, but hung up before it said anything that we understand. */
  | 'rejected'
  /** It worked, until the other side closed it with a FIN. */
  | 'closed'
  /** It worked, until it was reset, which any firewall on the way can do. */
  | 'reset'
  /** The handshake was done, and then an answer did not come, or not all of it. */
  | 'stalled'
  /** No route leads there from the address that this node is bound to. */
  | 'unroutable'
  /** No handshake in time. */
  | 'unreachable';

/** The longest that a stream may take to open, or leave what was written unacknowledged. */
export const STREAM_DEADLINE_MS = 3000;
/** A dialled stream that carries nothing for this long is closed, unless it is kept. */
export const STREAM_IDLE_MS = 5000;

/** Why incoming bytes were thrown away. A small fixed set, because each is counted. */
export type DropCause = 'malformed' | 'version' | 'unauthenticated' | 'replayed' | 'oversized' | 'slow' | 'overloaded';

export interface TrafficCounts {
  readonly sent: Record<Route['via'], { messages: number; bytes: number }>;
  readonly received: Record<Route['via'], { messages: number; bytes: number }>;
  readonly dropped: Partial<Record<DropCause, number>>;
  readonly openStreams: number;
}
