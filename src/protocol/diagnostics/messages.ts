import type { Target } from '../membership/probing/prober.js';
import type { Context } from '../membership/view/context.js';
import type { DetectorFigures } from '../membership/view/listing.js';
import type { GossipBody } from '../membership/view/messages.js';

export type Question =
  | { readonly type: 'keys' }
  | { readonly type: 'observation'; readonly about: string }
  /** The recipient is to try its links to these members. */
  | { readonly type: 'checkup'; readonly targets: readonly Target[] };

export interface Setting {
  readonly name: string;
  readonly value: string;
}

/** What a node says of its own configuration. It holds no secret. */
export interface Facts {
  /** The encrypting key's comes first. */
  readonly fingerprints: readonly string[];
  /** Those that should be the same on every node. */
  readonly settings: readonly Setting[];
}

/** What one node has seen of a member. */
export interface Observation extends Omit<DetectorFigures, 'id'> {
  readonly type: 'observation';
  readonly status: string;
  readonly lastHeardMs: number | null;
}

/** One node's check of its link to another. */
export interface Link {
  readonly to: string;
  /** Of `CHECK_PINGS`. */
  readonly datagramAnswers: number;
  readonly streamAnswered: boolean;
  /** Any datagram came from there meanwhile, which tells the two directions apart. */
  readonly datagramHeard: boolean;
  readonly roundTripMs: number | null;
  /** On one stream, a small ping was answered and a large one was not. */
  readonly losesLargePackets: boolean;
}

export interface Checkup extends Facts {
  readonly type: 'checkup';
  readonly links: readonly Link[];
  /** How long each of its recent stalls was. */
  readonly stallsMs: readonly number[];
  /** Where traffic under an unknown key has just come from, if any has. */
  readonly unknownKeyAddr: string;
}

export type Checkups = ReadonlyMap<string, Checkup>;

export type Statement = { readonly type: 'keys'; readonly fingerprints: readonly string[] } | Observation | Checkup;

export interface Query {
  readonly type: 'query';
  readonly nonce: number;
  /** If this is not the recipient, it passes the question on and the statement back. */
  readonly of: string;
  readonly question: Question;
}

export interface QueryReply {
  readonly type: 'queryReply';
  readonly nonce: number;
  readonly statement: Statement;
}

export const CHECK_PINGS = 10;
/** The members whose links one checkup tries, each against each. */
export const MAX_CHECKED_MEMBERS = 16;

export type DiagnosticsBody = Query | QueryReply;

export type DiagnosticsContext = Context<GossipBody | DiagnosticsBody>;
