import { expect } from 'vitest';
import { Cluster } from '../../bench/kit/simulation.js';
import { QuorumCheckers } from '../../dist/sim/chaos/quorum-checkers.js';

/** A formed quorum of n1, n2 and so on, with other members m1, m2 and so on, under the chaos runs' checkers. */
export class QuorumCluster extends Cluster {
  checkers = new QuorumCheckers(this);

  static form({ voters = 3, members = 1, seed = 1, linkProfile = {}, driftOf = (_host) => 0, ...settings } = {}) {
    const named = (letter, count) => Array.from({ length: count }, (_, n) => `${letter}${n + 1}`);
    const cluster = new QuorumCluster({ seed, linkProfile, quorum: { voters: named('n', voters), ...settings } });
    for (const host of [...named('n', voters), ...named('m', members)]) cluster.start(host, { drift: driftOf(host) });
    cluster.runFor('8s').record();
    expect(cluster.leaders).toHaveLength(1);
    return cluster;
  }

  /** Every running node that would say `leader`. */
  get leaders() {
    return this.up
      .filter(({ process, host }) => process.state === 'running' && this.status(host).role === 'leader')
      .map(({ host }) => host);
  }

  get leader() {
    return this.leaders[0];
  }

  get followers() {
    return this.status(this.leader).voters.filter((id) => id !== this.leader);
  }

  status(host) {
    return this.node(host).quorum.status();
  }

  roster(host) {
    return this.node(host)
      .quorum.machine.roster()
      .members.map(({ id }) => id);
  }

  acquire(host, name, ttlMs = 5000) {
    return this.node(host).quorum.acquire(name, ttlMs, (lease) => this.checkers.granted(lease));
  }

  /** Runs until the lease is granted, and returns how long that took. */
  untilGranted(lease) {
    return this.timeUntil(() => lease.token !== undefined, '2m', 1);
  }

  hold(host, name, ttlMs) {
    const lease = this.acquire(host, name, ttlMs);
    expect(this.untilGranted(lease)).toBeLessThan(Number.POSITIVE_INFINITY);
    return lease;
  }

  /** Runs until the command is answered, and returns its error code or its value. */
  command(host, command) {
    this.checkers.excuseLeader();
    const call = this.node(host).ask(command);
    this.timeUntil(() => call.outcome, '30s', 1);
    return call.outcome.failure?.code ?? call.outcome.value;
  }
}

export const DONE = { type: 'done' };
