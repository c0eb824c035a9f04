import type { Cordon, MemberRecord } from './record.js';

/** A record in transit. Its age is no part of the merge: it lets a late joiner reap when the others do. */
export interface Rumour {
  readonly record: MemberRecord;
  readonly deadForMs: number;
}

export interface Page {
  readonly view: readonly Rumour[];
  readonly cordons: readonly Cordon[];
}

export interface Ping {
  readonly type: 'ping';
  readonly nonce: number;
  readonly padding?: string;
  /** The last answer's `challenge`. The sender's digest comes with it. */
  readonly echo?: number;
  readonly hash?: number;
}

/** Asks the recipient to ping a third member and pass its answer back. */
export interface PingReq {
  readonly type: 'pingReq';
  readonly nonce: number;
  readonly id: string;
  readonly addr: string;
}

/** `boot` and `uptimeMs` are those of the member that was pinged, even when another passes the answer on. */
export interface Ack {
  readonly type: 'ack';
  readonly nonce: number;
  readonly boot: number;
  readonly uptimeMs: number;
  /** On a stream, the port that the ping came from. If that is not the one it was sent from, a proxy stands between. */
  readonly seenPort?: number;
  /** To be echoed in the next ping. The sender's digest comes with it. */
  readonly challenge?: number;
  readonly hash?: number;
}

export interface Digest {
  readonly type: 'digest';
  readonly hash: number;
  readonly isReply: boolean;
}

/** Records that have just changed. */
export interface Updates extends Page {
  readonly type: 'updates';
}

/** One page of a whole view. */
export interface ViewPage extends Page {
  readonly type: 'gossipRequest' | 'gossipResponse';
  readonly isLast: boolean;
}

/** Tells a caller that it has reached another cluster. */
export interface WrongCluster {
  readonly type: 'wrongCluster';
}

export type GossipBody = Ping | PingReq | Ack | Digest | Updates | ViewPage | WrongCluster;
