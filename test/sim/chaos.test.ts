import { expect, test } from 'vitest';
import { CHAOS, replayCommand } from '../../src/sim/chaos/catalogue.js';
import { firstCatch, mutant } from './mutant.js';

test('a quick batch of seeds breaks no rule', () => {
  for (let seed = 1; seed <= 100; seed++)
    expect(CHAOS.chaos(seed).violation, replayCommand('chaos', seed)).toBeUndefined();
});

test('the same seed gives the same trace, and another seed another', () => {
  expect(CHAOS.chaos(7, true)).toEqual(CHAOS.chaos(7, true));
  expect(CHAOS.chaos(7).traceHash).not.toBe(CHAOS.chaos(8).traceHash);
});

test.each([
  [
    'the merge rule',
    'membership/merge.js',
    'return order > 0 ? held : heard;',
    'return heard;',
    /^views only move forward/,
  ],
  [
    'the refutation',
    'membership/intake.js',
    'ownRecord.hear(record, route, from);',
    'continue;',
    /^all views agree after healing/,
  ],
  [
    'the hearing',
    'membership/intake.js',
    'suspicions.holdForHearing(rumour);',
    'relay.spread(record);',
    /^no healthy neighbour is declaredDead/,
  ],
])('the checkers notice when %s is broken', async (_, file, original, replacement, caughtBy) => {
  const { chaos } = await mutant(file, original, replacement);
  expect(firstCatch(chaos, caughtBy, 200)).toMatch(caughtBy);
});

test('a quick batch of seeds breaks no rule of the quorum', () => {
  for (let seed = 1; seed <= 66; seed++) {
    expect(CHAOS['quorum-chaos'](seed).violation, replayCommand('quorum-chaos', seed)).toBeUndefined();
  }
  expect(CHAOS['quorum-chaos'](7)).toEqual(CHAOS['quorum-chaos'](7));
});

const ELECTION = 'quorum/raft/election.js';

test.each([
  [
    'Pre-Vote',
    ELECTION,
    'this.#stand(true, false);',
    'this.#stand(false, false);',
    /^a healthy leader is not unseated/,
  ],
  [
    'the drift margin',
    'quorum/fencing.js',
    '(promisedMs * (1 - maxClockDrift)) / (1 + maxClockDrift)',
    'promisedMs',
    /^no two .* overlap/,
  ],
  ['the vote’s flush', ELECTION, 'replica.sendWhenDurable(from,', 'replica.send(from,', /^a vote survives a power cut/],
  [
    'the wait after a restart',
    ELECTION,
    'Math.max(settings.electionTimeoutMs, replica.hard.promiseMs)',
    '0',
    /^no two leader leases overlap/,
  ],
  [
    'the agreed wait after a recovery',
    'quorum/recovery.js',
    /Math.max\(settings.maxLeaseTtlMs, .*\),/,
    'settings.maxLeaseTtlMs,',
    /^no two leases on a name overlap/,
  ],
  ['the date of a recovery', 'quorum/fencing.js', 'Math.floor(wallClockMs / 1000)', '0', /^tokens only rise/],
  [
    'the word of a leader',
    'quorum/recovery.js',
    'this.#hasMajority(startMs) || this.#hasWordOfLeader)\n',
    'this.#hasMajority(startMs))\n',
    /^no recovery while a leader serves/,
  ],
  [
    'the check of what a store acknowledged',
    'quorum/raft/raft.js',
    'this.#follower.isDiscreditedBy(payload)',
    'false',
    /^a store that went back stops counting/,
  ],
])('the checkers notice when %s is taken out', async (_, file, original, replacement, caughtBy) => {
  const chaos = await mutant(file, original, replacement);
  expect(firstCatch(chaos['quorum-chaos'], caughtBy, 300)).toMatch(caughtBy);
});
