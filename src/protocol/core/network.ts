/** Where a message goes, or came from. */
export interface Route {
  readonly via: 'datagram' | 'stream';
  readonly addr: string;
  /** Set on a stream that the peer dialled: a reply goes back on it, or nowhere. */
  readonly connection?: number;
  readonly lane?: Lane;
  /** Set on what arrives by a stream that this node dialled. */
  readonly localPort?: number;
}

/**
 * A stream of its own, beside the main one to the same address. `probe` carries little but pings, so that it is idle when its
 * far end dies. `trial` tries whether a new stream can be opened: a firewall may let only the old ones through.
 */
export type Lane = 'probe' | 'trial';

export const datagramTo = (addr: string): Route => ({ via: 'datagram', addr });
export const streamTo = (addr: string): Route => ({ via: 'stream', addr });
/** To a subject it is open already, so it also suits the rare message that must not wait for a handshake. */
export const probeStreamTo = (addr: string): Route => ({ via: 'stream', addr, lane: 'probe' });

/** Names the one dialled stream that carries a route. */
export const streamKey = ({ addr, lane }: Route): string => (lane ? `${lane} ${addr}` : addr);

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
