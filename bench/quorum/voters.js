import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Client } from '../../dist/api/client.js';
import { startNode } from '../../dist/index.js';
import { Daemon } from '../../lab/daemon.js';
import { until } from '../../lab/until.js';

const IDS = ['n1', 'n2', 'n3'];

/** Three voters on loopback with default timings, and two `members` in this process that do not vote. */
export class Voters {
  members = [];
  #dir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  #settings = { cluster: basename(this.#dir), bind: '127.0.0.1:0', quorum: { voters: IDS } };
  #daemons = new Map();
  #destroy = () => {
    for (const daemon of this.daemons) daemon.signal('SIGKILL');
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  };

  /** Runs `measure` on a fresh cluster, which is gone afterwards. `settings` go to every node. */
  static async run(measure, settings = {}) {
    const voters = new Voters();
    Object.assign(voters.#settings, settings);
    process.on('exit', voters.#destroy);
    try {
      await voters.#begin();
      return await measure(voters);
    } finally {
      await Promise.all(voters.members.map((member) => member.stop()));
      process.off('exit', voters.#destroy);
      voters.#destroy();
    }
  }

  get daemons() {
    return [...this.#daemons.values()];
  }

  /** Starts a voter, on its old disk if it has one. */
  start(id) {
    const host = { dir: join(this.#dir, id), spawn };
    const config = { ...this.#settings, id, dataDir: 'data', seeds: [this.members[0].addr] };
    mkdirSync(host.dir, { recursive: true });
    this.#daemons.set(id, new Daemon(host, config, () => undefined));
    return this.#daemons.get(id).ready();
  }

  /** Waits until every node knows the same leader and holds all five ALIVE, and resolves with the leader. */
  settled() {
    return until(async () => {
      const statuses = await this.statuses();
      const leader = this.#daemons.get(statuses[0].leader);
      const isWhole = this.daemons.every(
        ({ view }) => [...view.values()].filter(({ status }) => status === 'ALIVE').length === 5,
      );
      return isWhole && statuses.every((status) => status.leader === leader?.id) && leader;
    }, 'one leader');
  }

  statuses() {
    return Promise.all([
      ...IDS.map((id) => new Client(join(this.#dir, id, 'data')).call('status')),
      ...this.members.map((member) => member.quorum.status()),
    ]);
  }

  /** The largest store, and the most resident memory, of any voter. */
  footprint() {
    const pids = this.daemons.map(({ pid }) => pid).join(',');
    const kilobytes = execFileSync('ps', ['-o', 'rss=', '-p', pids], { encoding: 'utf8' }).trim().split(/\s+/);
    return {
      diskMb: Math.max(...IDS.map((id) => statSync(join(this.#dir, id, 'data/raft.mdb')).size)) / 2 ** 20,
      memoryMb: Math.max(...kilobytes) / 1024,
    };
  }

  async #begin() {
    for (const id of ['a', 'b']) {
      this.members.push(await startNode({ ...this.#settings, id, seeds: this.members.map(({ addr }) => addr) }));
    }
    await Promise.all(IDS.map((id) => this.start(id)));
    await this.settled();
  }
}
