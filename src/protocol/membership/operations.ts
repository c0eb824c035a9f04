import * as v from 'valibot';
import type { Tags } from '../core/limits.js';
import type { CallOf, Operations } from '../core/operations.js';
import { internal, memberId, nothing, only, returns, seedsSchema, tags } from '../core/schemas.js';
import type { Facts } from '../diagnostics/messages.js';
import { DIAGNOSTICS_OPERATIONS } from '../diagnostics/operations.js';
import type { OwnState } from '../diagnostics/readiness.js';
import type { JoinResult } from './joining/joiner.js';
import type { DetectorFigures, Member } from './view/listing.js';
import type { Cordon, MemberRecord } from './view/record.js';
import type { MembershipSettings } from './view/settings.js';

/** All that the membership actor holds at one moment, for the REPL. */
export interface MembershipSnapshot {
  readonly self: MemberRecord;
  readonly members: Member[];
  readonly records: MemberRecord[];
  readonly cordons: Cordon[];
  readonly detector: DetectorFigures[];
  readonly watchers: [subject: string, watchers: string[]][];
  readonly digest: number;
  readonly settings: MembershipSettings;
}

const owner = 'membership';
const texts = v.pipe(v.array(v.string()), v.readonly());

export const MEMBERSHIP_OPERATIONS = {
  members: {
    owner,
    summary: 'Every member, this one too.',
    isReading: true,
    input: nothing,
    result: returns<Member[]>(),
  },
  detectorFigures: {
    owner,
    summary: 'What this node’s detector holds on each peer.',
    isReading: true,
    input: nothing,
    result: returns<DetectorFigures[]>(),
  },
  snapshot: {
    owner,
    summary: 'The membership actor’s insides, for the REPL. Its shape may change in any version.',
    isReading: true,
    input: nothing,
    result: returns<MembershipSnapshot>(),
  },
  cordon: {
    owner,
    summary: 'Announces maintenance on a member.',
    input: only({ id: memberId, reason: v.optional(v.string()) }),
    result: returns(),
    isDurable: true,
  },
  uncordon: {
    owner,
    summary: 'Ends a member’s maintenance.',
    input: only({ id: memberId }),
    result: returns(),
    isDurable: true,
  },
  setTags: { owner, summary: 'Replaces this node’s tags.', input: only({ tags }), result: returns() },
  editTags: {
    owner,
    summary: 'Sets some of this node’s tags, and removes others.',
    input: only({ set: tags, remove: v.optional(texts) }),
    result: returns<Tags>(),
  },
  setReady: {
    owner,
    summary: 'Says whether this node wants work.',
    input: only({ ready: v.boolean() }),
    result: returns(),
  },
  join: {
    owner,
    summary: 'Joins the cluster that these nodes are in.',
    input: only({ addrs: v.pipe(seedsSchema(false), v.nonEmpty(), v.readonly()) }),
    result: returns<JoinResult>(),
  },
  forgetMember: { owner, input: internal<{ id: string }>(), result: returns(), isDurable: true },
  reconfigure: {
    owner,
    input: internal<{ seeds?: readonly string[]; facts?: Facts; tags?: Tags }>(),
    result: returns(),
  },
  ownState: { owner, input: internal(), result: returns<OwnState>() },
  sayGoodbye: { owner, input: internal(), result: returns() },
  ...DIAGNOSTICS_OPERATIONS,
} as const satisfies Operations;

export type MembershipCall = CallOf<typeof MEMBERSHIP_OPERATIONS>;
