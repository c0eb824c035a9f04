import type { DetectorFigures } from '../membership/listing.js';
import type { Target } from '../membership/prober.js';

export type Question =
  | { readonly type: 'keys' }
  | { readonly type: 'testimony'; readonly about: string }
  /** The recipient is to try its links to these members. */
  | { readonly type: 'checkup'; readonly targets: readonly Target[] };

export interface Setting {
  readonly name: string;
  readonly value: string;
}

/** What a node says of its own configuration. It holds no secret. */
export interface Facts {
  /** The sealing key's comes first. */
  readonly fingerprints: readonly string[];
  /** Those that should be the same on every node. */
  readonly settings: readonly Setting[];
}

/** What one node has seen of a member. */
export interface Testimony extends Omit<DetectorFigures, 'id'> {
  readonly type: 'testimony';
  readonly status: string;
  readonly lastHeardMs: number | null;
}

/** One node's trial of its link to another. */
export interface Link {
  readonly to: string;
  /** Of `TRIAL_PINGS`. */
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
  readonly strangerAddr: string;
}

export type Statement = { readonly type: 'keys'; readonly fingerprints: readonly string[] } | Testimony | Checkup;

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

export const TRIAL_PINGS = 10;
/** The members whose links one checkup tries, each against each. */
export const MAX_TRIAL_MEMBERS = 16;
