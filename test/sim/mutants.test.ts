import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

/** The chaos runs of a copy of the build in which one piece of one file has been replaced. */
async function mutant(file, original, replacement) {
  // Inside node_modules, so that the copy finds its dependencies and Node loads it as it is.
  mkdirSync('node_modules/.cache', { recursive: true });
  const root = mkdtempSync(resolve('node_modules/.cache/mutant-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ['protocol', 'wire', 'sim', 'actors', 'api', 'storage'])
    cpSync(join('dist', folder), join(root, folder), { recursive: true });
  writeFileSync(join(root, 'package.json'), '{ "type": "module" }');

  const path = join(root, file);
  const source = readFileSync(path, 'utf8');
  expect(source.split(original), `${file} should hold the original once`).toHaveLength(2);
  writeFileSync(path, source.replace(original, replacement));
  return (await import(join(root, 'sim/chaos/catalogue.js'))).CHAOS;
}

const MAX_SEEDS = 1000;

// `from` is the first seed that caught it when last looked for. A change to the protocol moves that, which only costs time.
test.for([
  {
    what: 'the merge rule',
    scenario: 'chaos',
    file: 'protocol/membership/view/merge.js',
    change: ['return order > 0 ? held : heard;', 'return heard;'],
    caughtBy: /^views only move forward/,
    from: 1,
  },
  {
    what: 'the refutation',
    scenario: 'chaos',
    file: 'protocol/membership/joining/merge-policy.js',
    change: ['refuter.hear(record, route, from);', 'continue;'],
    caughtBy: /^all views agree after healing/,
    from: 15,
  },
  {
    what: 'the refutation window',
    scenario: 'chaos',
    file: 'protocol/membership/joining/merge-policy.js',
    change: ['suspicions.deferVerdict(rumour);', 'broadcasts.spread(record);'],
    caughtBy: /^no healthy neighbour is declared DEAD/,
    from: 15,
  },
  {
    what: 'the restart of an actor that dies as it starts',
    scenario: 'chaos',
    file: 'actors/runtime/supervisor.js',
    change: ['client === this.client && this.#failed(failure)', 'this.isRunning && this.#failed(failure)'],
    caughtBy: /^an actor that dies is restarted/,
    from: 108,
  },
  {
    what: 'the host’s reset of its view',
    scenario: 'chaos',
    file: 'actors/actor-system.js',
    change: ['this.#unconfirmed.add(known)', ''],
    caughtBy: /^events add up/,
    from: 1,
  },
  {
    what: 'the quorum’s reset of its view',
    scenario: 'quorum-chaos',
    file: 'protocol/membership/view/feed.js',
    change: ['new Set(this.#listings.keys())', 'new Set()'],
    caughtBy: /^the quorum follows the view/,
    from: 51,
  },
  {
    what: 'the feature level',
    scenario: 'quorum-chaos',
    file: 'protocol/quorum/voters/term.js',
    change: ['outdated.length > 0', 'false'],
    caughtBy: /^no voter is sent an entry that it does not know/,
    from: 21,
  },
  {
    what: 'Pre-Vote',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/election.js',
    change: ['this.#campaignFor(true, false);', 'this.#campaignFor(false, false);'],
    caughtBy: /^a healthy leader is not unseated/,
    from: 154,
  },
  {
    what: 'the drift margin',
    scenario: 'quorum-chaos',
    file: 'protocol/core/fencing.js',
    change: ['(promisedMs * (1 - maxClockDrift)) / (1 + maxClockDrift)', 'promisedMs'],
    caughtBy: /^no two .* overlap/,
    from: 145,
  },
  {
    what: 'the vote’s flush',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/election.js',
    change: ['replica.sendWhenDurable(from,', 'replica.send(from,'],
    caughtBy: /^a vote survives a power cut/,
    from: 1,
  },
  {
    what: 'the wait after a restart',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/election.js',
    change: ['Math.max(settings.electionTimeoutMs, replica.hard.promiseMs)', '0'],
    caughtBy: /^no two leader leases overlap/,
    from: 65,
  },
  {
    what: 'the agreed wait after a recovery',
    scenario: 'quorum-chaos',
    file: 'protocol/quorum/voters/recovery.js',
    change: [/Math.max\(settings.maxLeaseTtlMs, .*\),/, 'settings.maxLeaseTtlMs,'],
    caughtBy: /^no two leases on a name overlap/,
    from: 265,
  },
  {
    what: 'the date of a recovery',
    scenario: 'quorum-chaos',
    file: 'protocol/core/fencing.js',
    change: ['Math.floor(wallClockMs / 1000)', '0'],
    caughtBy: /^tokens only rise/,
    from: 24,
  },
  {
    what: 'the word of a leader',
    scenario: 'quorum-chaos',
    file: 'protocol/quorum/voters/recovery.js',
    change: ['this.#hasMajority(startMs) || this.#hasHeardLeader)\n', 'this.#hasMajority(startMs))\n'],
    caughtBy: /^no recovery while a leader serves/,
    from: 278,
  },
  {
    what: 'the check of what a store acknowledged',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/raft.js',
    change: ['this.#follower.isDiscreditedBy(payload)', 'false'],
    caughtBy: /^a store that went back stops counting/,
    from: 173,
  },
  {
    what: 'the wait of an early leader before it says so',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/election.js',
    change: ['this.listener.won(campaign.promisedUntilMs)', 'this.listener.won(0)'],
    caughtBy: /^no two leader leases overlap/,
    from: 36,
  },
  {
    what: 'the wait of an early leader before it ends a lease',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/open-leases.js',
    change: ['term.soleSinceMs', 'term.nowMs'],
    caughtBy: /^no two leases on a name overlap/,
    from: 574,
  },
  {
    what: 'the promise that a vote carries',
    scenario: 'quorum-chaos',
    file: 'protocol/raft/election.js',
    change: ['this.host.runtime.nowMs + promisedMs', '0'],
    caughtBy: /^no two .* overlap/,
    from: 1485,
  },
  {
    what: 'the look at each claim when its batch is answered',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/holder.js',
    change: ['claim.next === kind', "claim.next === kind || kind === 'renew'"],
    caughtBy: /^a lease that has ended stays so/,
    from: 27,
  },
  {
    what: 'the session that an early release names',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/lease-manager.js',
    change: ['isInSession(claim, session)', 'true'],
    caughtBy: /^no two leases on a name overlap/,
    from: 754,
  },
  {
    what: 'the claim that a release names',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/lease-manager.js',
    change: ['this.#ownedBy(holder, id)', 'this.leases.get(id.name)'],
    caughtBy: /^no two leases on a name overlap/,
    from: 3,
  },
  {
    what: 'the time from which a waiter’s grant counts',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/holder.js',
    change: ['this.#confirm(waiter, token, sentAtMs)', 'this.#confirm(waiter, token, this.#nowMs)'],
    caughtBy: /^no two leases on a name overlap/,
    from: 795,
  },
  {
    what: 'the entry that ends a lease’s quiet',
    scenario: 'quorum-chaos',
    file: 'protocol/leases/open-leases.js',
    change: ['this.#logQuiet(quiet, false)', 'for (const lease of quiet) lease.isQuiet = false'],
    caughtBy: /^no two leases on a name overlap/,
    from: 471,
  },
  {
    what: 'half of the time that a handover gives',
    scenario: 'quorum-chaos',
    file: 'protocol/quorum/handover.js',
    change: ['nowMs + leftMs', 'nowMs + leftMs / 2'],
    caughtBy: /^no two leases on a name overlap/,
    from: 1158,
  },
  {
    what: 'the wait for a challenged leader’s lease',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/election.js',
    change: ['this.#hasWaited(head, head.promiseMs)', 'this.#hasWaited(head, 200)'],
    caughtBy: /^no two .* overlap/,
    from: 20,
  },
  {
    what: 'the promise that a head passes on',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/election.js',
    change: ['runtime.nowMs + (head?.promiseMs ?? 0)', 'runtime.nowMs'],
    caughtBy: /^no two .* overlap/,
    from: 13,
  },
  {
    what: 'the look for a challenge before a lease is extended',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/leadership.js',
    change: ['if (!head.challenge)', 'if (true)'],
    caughtBy: /^no two .* overlap/,
    from: 1147,
  },
  {
    what: 'the time from which a leader’s lease counts',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/leadership.js',
    change: ['askedAtMs + lessDrift', 'this.context.runtime.nowMs + lessDrift'],
    caughtBy: /^no two .* overlap/,
    from: 180,
  },
  {
    what: 'the objection to a challenge',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/leadership.js',
    change: ['else if (challenge)', 'else if (false)'],
    caughtBy: /^a healthy leader is not unseated/,
    from: 76,
  },
  {
    what: 'the read after a write in doubt',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/leadership.js',
    change: ['head?.serial === this.#writes[0]?.head.serial', 'this.#writes.length > 0'],
    caughtBy: /^nothing committed is lost/,
    from: 13,
  },
  {
    what: 'the snapshot of a store',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/leadership.js',
    change: ['if (isLong && ', 'if (false && '],
    caughtBy: /^a store stays small/,
    from: 3,
  },
  {
    what: 'the end of the search for a leader',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/back-end.js',
    change: ['!leader || !view.isAlive(leader)', 'true'],
    caughtBy: /^an idle cluster leaves its store alone/,
    from: 1,
  },
  {
    what: 'the memory of how far a store had come',
    scenario: 'store-chaos',
    file: 'protocol/quorum/store/known-history.js',
    change: ['return found.index < mark.index;', 'return false;'],
    caughtBy: /^(tokens only rise|nothing committed is lost)/,
    from: 52,
  },
  {
    what: 'the owner’s word before a shard moves',
    scenario: 'work-chaos',
    file: 'protocol/shards/group-manager.js',
    change: ['moving++;', 'orphans.push(shard);'],
    caughtBy: /^no two valid owners/,
    from: 3,
  },
  {
    what: 'the new token of a shard',
    scenario: 'work-chaos',
    file: 'protocol/shards/group-manager.js',
    change: ['movingToken ?? version', 'movingToken ?? owner.seat'],
    caughtBy: /^the token of work only rises/,
    from: 5,
  },
  {
    what: 'the wait for work to drain',
    scenario: 'work-chaos',
    file: 'protocol/work/job.js',
    change: ['isIdle && this.mayRelease', 'true'],
    caughtBy: /^work keeps its lease while it drains/,
    from: 2,
  },
  {
    what: 'the record of ticks',
    scenario: 'work-chaos',
    file: 'protocol/schedules/schedule-manager.js',
    change: ['const spent = known?.spent ?? [];', 'const spent = [[0, 0]];'],
    caughtBy: /^no tick runs twice/,
    from: 8,
  },
  {
    what: 'the vote on a clock that is ahead',
    scenario: 'work-chaos',
    file: 'protocol/schedules/schedule-manager.js',
    change: ['const [first = 0, second = first] = clocks;', 'const [first = 0, second = first] = clocks.slice(-1);'],
    caughtBy: /^no tick runs early/,
    from: 49,
  },
  {
    what: 'the vote on a clock that is behind',
    scenario: 'work-chaos',
    file: 'protocol/schedules/schedule-manager.js',
    change: ['const [first = 0, second = first] = clocks;', 'const [first = 0, second = first] = clocks.slice(0, 1);'],
    caughtBy: /^ticks go on after healing/,
    from: 179,
  },
  {
    what: 'the end of a seat',
    scenario: 'work-chaos',
    file: 'protocol/shards/shard-manager.js',
    change: ['group.removeSeat(lease);', ';'],
    caughtBy: /^all work runs after healing/,
    from: 1,
  },
  {
    what: 'the balance',
    scenario: 'work-chaos',
    file: 'protocol/shards/group-manager.js',
    change: ['? cap : 0', '? 0 : 0'],
    caughtBy: /^the balance is within one after healing/,
    from: 2,
  },
  {
    what: 'a watcher’s next asking',
    scenario: 'work-chaos',
    file: 'protocol/work/watches.js',
    change: ['for (const name of this.#byName.keys())', 'for (const name of [])'],
    caughtBy: /^every process learns who owns what/,
    from: 2,
  },
])('the checkers notice when $what is taken out', async ({ what, scenario, file, change, caughtBy, from }) => {
  const run = (await mutant(file, ...change))[scenario];
  let seed = from;
  while (seed < from + MAX_SEEDS && !run(seed).violation?.match(caughtBy)) seed++;
  if (seed > from) console.log(`${what}: caught from seed ${seed}`);
  expect(seed).toBeLessThan(from + MAX_SEEDS);
});
