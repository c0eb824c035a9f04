// The quorum's messages are JSON inside the envelope. Its codec is native, so it is quick from the first message on,
// where protobuf's takes thousands to be compiled. A node drops a message with a case that it does not know, so it never
// stores an entry that it cannot apply, and skips a field that it does not know.

import * as v from 'valibot';
import type { ErrorCode } from '../protocol/core/errors.js';
import type { Message } from '../protocol/core/network.js';
import {
  type Acquire,
  type LeaseInfo,
  MAX_CLAIMS_PER_CALL,
  type Release,
  type Verdict,
  YIELD_CAUSES,
} from '../protocol/leases/operations.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { Announcement, CallResult, LeaderNotice, QuorumPayload, Relayable } from '../protocol/quorum/messages.js';
import type { LeaderCall } from '../protocol/quorum/operations.js';
import type { RaftPayload } from '../protocol/raft/messages.js';
import { SEAT_STATES } from '../protocol/shards/operations.js';
import {
  change,
  count,
  entries,
  type FieldsOfEach,
  flag,
  number,
  objectOf,
  pastHolders,
  place,
  tagged,
  text,
  traits,
  voters,
} from './changes.js';
import type { QuorumBody } from './fixed-envelope.js';

const batchOf = <Item>(item: v.GenericSchema<unknown, Item>): v.GenericSchema<unknown, Item[]> =>
  v.pipe(v.array(item), v.maxLength(MAX_CLAIMS_PER_CALL));

const ms = number;
const ids = v.array(text);
const lineage = { generation: count, group: count };
const stamp = { sentAtMs: ms, acknowledged: count };
const failure = { code: text as v.GenericSchema<unknown, ErrorCode>, message: text };
const progress = v.optional(v.object({ termId: count, index: count }));
const claim = { name: text, claim: text };
const cause = v.picklist(YIELD_CAUSES);
const held = { name: text, holder: text, token: count };
const leaseInfo = {
  ...held,
  ttlMs: count,
  kind: v.optional(v.picklist(['singleton', 'schedule'])),
  ending: v.optional(cause),
};
/** These are both answers and notices. */
const holders = { version: count, holders: batchOf(v.object(held)) };
const shards = {
  group: text,
  epoch: count,
  count,
  since: count,
  version: count,
  places: v.array(v.object({ type: v.literal('place'), ...place })),
  isLast: flag,
};

const raftPayload = tagged<RaftPayload<LogCommand>>({
  requestVote: { isPreVote: flag, isTransfer: flag, lastLogIndex: count, lastLogTerm: count },
  requestVoteResponse: { isPreVote: flag, promisedMs: ms },
  appendEntries: { ...stamp, prevLogIndex: count, prevLogTerm: count, entries, leaderCommit: count },
  installSnapshot: {
    ...stamp,
    lastIncludedIndex: count,
    lastIncludedTerm: count,
    offset: count,
    changes: v.array(change),
    done: flag,
  },
  appendEntriesResponse: {
    success: flag,
    index: count,
    snapshotOffset: count,
    sentAtMs: ms,
    promiseMs: count,
    featureLevel: count,
  },
  timeoutNow: {},
  staleTerm: {},
  storeLost: { store: count },
});

export const leaderCall = tagged<LeaderCall>({
  acquire: {
    claims: batchOf(objectOf<Acquire>({ ...claim, ttlMs: count, traits, isTry: v.optional(flag) })),
    sentAtMs: ms,
  },
  renew: { claims: batchOf(v.object({ ...claim, token: count })) },
  release: { claims: batchOf(objectOf<Release>({ ...claim, isLeaving: v.optional(flag) })) },
  releaseSession: { session: text },
  revokeGrant: { name: text, token: count },
  listLeases: { after: text, holder: v.optional(text) },
  readLease: { name: text },
  watchLeases: { names: batchOf(text) },
  syncShards: {
    group: text,
    count,
    since: count,
    isOwner: flag,
    seat: count,
    isLeaving: flag,
    yielded: v.array(v.tuple([count, count])),
  },
  readShards: { group: text, since: count },
  listSeats: { group: text, after: count },
  listGroups: {},
  dropGroup: { name: text },
  claimTick: { name: text, token: count, runs: count, tickMs: ms, untilMs: ms },
  claimRun: { name: text, token: count, cooldownMs: count },
  readLastRun: { name: text },
  dropSchedule: { name: text },
  evict: { id: text },
  leaveRoster: {},
  transferLeadership: { id: text, awayFrom: text },
  addVoter: { id: text },
  removeVoter: { id: text },
});

const result = tagged<CallResult>({
  done: {},
  verdicts: {
    verdicts: batchOf(
      tagged<Verdict>({ held: { token: count }, queued: {}, notHeld: {}, revoked: {}, failed: failure }),
    ),
  },
  leases: { leases: v.array(objectOf<LeaseInfo>(leaseInfo)) },
  lease: {
    held: v.optional(v.object({ ...leaseInfo, sinceMs: ms })),
    waiters: ids,
    waiterCount: count,
    past: pastHolders,
  },
  holders,
  shards,
  seats: {
    seats: v.array(v.object({ seat: count, id: text, weight: number, state: v.picklist(SEAT_STATES) })),
    isBalanced: flag,
  },
  groups: { names: ids },
  tick: { token: count, nowMs: ms, spentMs: ms },
  lastRun: { atMs: ms },
  failed: failure,
  notLeader: { mayHaveActed: flag },
});

const notice = tagged<LeaderNotice>({
  granted: { grants: batchOf(v.object({ claim: text, token: count, sentAtMs: ms })) },
  yield: { claim: text, cause },
  holders,
  shards,
});

const relayable: FieldsOfEach<Relayable> = {
  request: { caller: count, serial: count, isRetry: flag, call: leaderCall },
  response: { caller: count, serial: count, result, progress },
  told: { notice, progress },
};

const announcement = objectOf<Announcement>({
  ...lineage,
  term: count,
  index: count,
  leader: text,
  voters,
  serial: count,
  lostVoters: ids,
  embargoMs: count,
  store: v.optional(v.object({ kind: text, termId: count, since: count, problem: text, isEmbargoed: flag })),
});

const payload = tagged<QuorumPayload>({
  ...relayable,
  relay: { from: text, boot: count, to: text, body: tagged<Relayable>(relayable) },
  raft: { ...lineage, fromStore: count, toStore: count, term: count, payload: raftPayload },
  handover: { group: count, term: count, deadlines: v.array(v.tuple([count, ms])) },
  hello: { nonce: count, needsStore: flag },
  helloReply: {
    ...lineage,
    nonce: count,
    store: count,
    knowsOfQuorum: flag,
    listedVoters: ids,
    leader: text,
    featureLevel: count,
  },
  notice: { announcement, epoch: count, progress },
  noticeRequest: {},
  rosterRequest: { offset: count },
  rosterPage: { epoch: count, offset: count, ids, isLast: flag },
  clockRequest: { nonce: count },
  clockReply: { nonce: count, wallClockMs: ms },
  leaderBeat: { ...lineage, term: count, serial: count, announcementSerial: count, epoch: count, progress },
});

export function pack({ cluster, from, boot, to, body }: Message<QuorumPayload>): Message<QuorumBody> {
  return { cluster, from, boot, to, body: { type: 'quorum', json: JSON.stringify(body) } };
}

/** Nothing for a payload that is malformed, or from a later version. */
export function unpack({ cluster, from, boot, to, body }: Message<QuorumBody>): Message<QuorumPayload> | undefined {
  try {
    return { cluster, from, boot, to, body: v.parse(payload, JSON.parse(body.json), { abortEarly: true }) };
  } catch {
    return undefined;
  }
}
