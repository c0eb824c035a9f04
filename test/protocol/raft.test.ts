// The figures are those of "In Search of an Understandable Consensus Algorithm" (Ongaro and Ousterhout, 2014).
import { describe, expect, test } from 'vitest';
import { Runtime } from '../../dist/protocol/core/runtime.js';
import { Log } from '../../dist/protocol/raft/log.js';
import { Raft } from '../../dist/protocol/raft/raft.js';
import { NO_SNAPSHOT } from '../../dist/protocol/raft/stored.js';
import { Disk } from '../../dist/sim/disk.js';

const SETTINGS = {
  heartbeatMs: 100,
  electionTimeoutMs: 1000,
  maxClockDrift: 0,
  compactAfterEntries: 1000,
  featureLevel: 0,
};
const LINEAGE = { generation: 0, group: 1 };

/** Raft alone, with text for commands. No time passes and no message moves unless a test says so. */
class Servers {
  readonly byId = new Map();
  inFlight = [];
  nowMs = 0;
  candidate = undefined;

  /** Each log is given as the terms of its entries. */
  constructor(logs: Record<string, number[]>, term: number) {
    const voters = Object.keys(logs).map((id) => ({ id, store: 1 }));
    const snapshot = { index: 0, term: 0, changes: [{ type: 'voters', voters, featureLevel: 0 }] };
    for (const [id, terms] of Object.entries(logs)) {
      const hard = { ...LINEAGE, store: 1, term, votedFor: '', promiseMs: 0, isSuperseded: false, commit: 0 };
      const entries = terms.map((term, offset) => ({ term, change: `${offset + 1} of term ${term}` }));
      this.start(id, Object.assign(new Disk(), { raft: { hard, snapshot, entries } }));
    }
  }

  start(id, disk = this.byId.get(id).disk) {
    const server = { id, disk, applied: [], writes: [], runtime: new Runtime({ id }, () => 0.5, this.nowMs) };
    const host = {
      runtime: server.runtime,
      settings: SETTINGS,
      stateMachine: {
        apply: (command) => server.applied.push(command),
        snapshot: () => server.applied,
        restore: (commands) => Object.assign(server, { applied: [...commands] }),
      },
      send: (to, message) => this.inFlight.push({ from: id, to, message }),
      persist: (write) => server.writes.push(write),
      mayCampaign: () => this.candidate === id,
      hasLowPriority: () => false,
    };
    this.byId.set(id, Object.assign(server, { raft: new Raft(host, disk.raft) }));
  }

  step(id, action) {
    const { raft, runtime, writes, disk } = this.byId.get(id);
    runtime.nowMs = this.nowMs;
    action(raft, runtime);
    for (raft.settle(); writes.length > 0; raft.settle()) {
      disk.write(writes.shift());
      raft.replica.stored();
    }
  }

  /** Delivers messages, and the answers to them, until none is left. Those that do not pass are lost. */
  deliver(passes = (_) => true) {
    const delivered = [];
    while (this.inFlight.length > 0) {
      const envelope = this.inFlight.shift();
      const { from, to, message } = envelope;
      if (!passes({ from, to, ...message.payload })) continue;
      delivered.push({ from, to, ...message.payload });
      this.step(to, (raft) => raft.receive(message, from, undefined));
    }
    return delivered;
  }

  /** Lets every promise run out, and has one server campaign among these others. Returns those that voted for it. */
  elect(id, among = [...this.byId.keys()]) {
    // Restarts end any earlier leadership, as the figure's crashes do.
    for (const each of this.byId.keys()) this.start(each);
    this.candidate = id;
    this.inFlight = [];
    this.nowMs += 5000;
    for (const other of this.byId.keys()) this.step(other, (_, { timers }) => timers.runDue(this.nowMs));
    const isBallot = ({ type, to }) => /^(requestVote|staleTerm)/.test(type) && [id, ...among].includes(to);
    const ballots = this.deliver(isBallot);
    return ballots
      .filter(({ type, isPreVote }) => type === 'requestVoteResponse' && !isPreVote)
      .map(({ from }) => from);
  }

  /** One heartbeat of the leader, and all that follows from it. */
  replicate(id, passes?) {
    this.nowMs += 200;
    this.step(id, (_, { timers }) => timers.runDue(this.nowMs));
    this.deliver(passes);
  }

  termsOf(id) {
    return this.byId.get(id).disk.raft.entries.map(({ term }) => term);
  }

  leads(id) {
    return this.byId.get(id).raft.leadership !== undefined;
  }

  appliedOn(id) {
    return this.byId.get(id).applied;
  }
}

describe('figure 7', () => {
  const LOGS = {
    leader: [1, 1, 1, 4, 4, 5, 5, 6, 6, 6],
    a: [1, 1, 1, 4, 4, 5, 5, 6, 6],
    b: [1, 1, 1, 4],
    c: [1, 1, 1, 4, 4, 5, 5, 6, 6, 6, 6],
    d: [1, 1, 1, 4, 4, 5, 5, 6, 6, 6, 7, 7],
    e: [1, 1, 1, 4, 4, 4, 4],
    f: [1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3],
  };

  test('the leader of term 8 gets no vote from a later log, and then makes every log its own', () => {
    const servers = new Servers(LOGS, 7);
    expect(servers.elect('leader')).toEqual(['a', 'b', 'e', 'f']);
    for (let beats = 0; beats < 2; beats++) servers.replicate('leader');

    for (const id of Object.keys(LOGS)) {
      expect(servers.termsOf(id), id).toEqual([...LOGS.leader, 8]);
      expect(servers.appliedOn(id), id).toEqual(LOGS.leader.map((term, offset) => `${offset + 1} of term ${term}`));
    }
  });

  test('only those whose logs are as up to date as a majority’s can be elected', () => {
    const wins = (id) => {
      const servers = new Servers(LOGS, 7);
      servers.elect(id);
      return servers.leads(id);
    };
    expect(Object.keys(LOGS).filter(wins)).toEqual(['leader', 'a', 'c', 'd']);
  });
});

describe('figure 8', () => {
  /** Up to (c): S1 leads term 4, and its entry of term 2 has just reached a majority. */
  function untilC() {
    const logs = { s1: [1, 2], s2: [1, 2], s3: [1], s4: [1], s5: [1, 3] };
    const servers = new Servers(logs, 3);
    expect(servers.elect('s1', ['s2', 's3'])).toEqual(['s2', 's3']);
    servers.replicate('s1', ({ to, entries }) => {
      // A message may end anywhere in the log. These end before the entry with which S1 opened its term.
      if (entries?.at(-1)?.term === 4) entries.pop();
      return ['s1', 's2', 's3'].includes(to);
    });
    return servers;
  }

  test('(c, d) an entry of an earlier term is not committed by a majority alone, and can still be overwritten', () => {
    const servers = untilC();
    expect(['s1', 's2', 's3'].map((id) => servers.termsOf(id))).toEqual([
      [1, 2, 4],
      [1, 2],
      [1, 2],
    ]);
    const { leadership } = servers.byId.get('s1').raft;
    expect(['s2', 's3'].map((id) => leadership.follower(id).matchIndex)).toEqual([2, 2]);
    expect(servers.appliedOn('s1')).toEqual([]);

    // S5 learns of term 4 from its first attempt.
    servers.elect('s5', ['s2', 's3', 's4']);
    expect(servers.elect('s5', ['s2', 's3', 's4'])).toEqual(['s2', 's3', 's4']);
    for (let beats = 0; beats < 2; beats++) servers.replicate('s5');
    for (const id of servers.byId.keys()) expect(servers.appliedOn(id), id).toEqual(['1 of term 1', '2 of term 3']);
  });

  test('(e) once an entry of the leader’s own term is on a majority, both are committed and S5 cannot win', () => {
    const servers = untilC();
    servers.replicate('s1', ({ to }) => ['s1', 's2', 's3'].includes(to));
    expect(servers.appliedOn('s1')).toEqual(['1 of term 1', '2 of term 2']);

    for (let attempts = 0; attempts < 3; attempts++) servers.elect('s5', ['s2', 's3', 's4']);
    expect(servers.leads('s5')).toBe(false);
  });
});

test('a store is written whole now and then, even if no entry ever comes', () => {
  const log = new Log(NO_SNAPSHOT, []);
  const writes = Array.from({ length: 50_000 }, () => log.takeWrite());
  expect(writes.filter(({ snapshot }) => snapshot)).toHaveLength(3);
});
