import { execFileSync, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startNode } from '../../dist/index.js';
import { Daemon } from '../../lab/daemon.js';
import { until } from '../../lab/until.js';
import { withRemote } from '../kit/remote.js';
import { within } from '../kit/timing.js';

const IDS = ['n1', 'n2', 'n3'];
export const MEMBER_PROCESS = new URL('./member-process.js', import.meta.url);

export const newKey = () => randomBytes(32).toString('base64');

/** A restarted voter refuses votes for an election timeout. The random part varies where in a heartbeat a fault lands. */
export const rest = () => sleep(1200 + 200 * Math.random());

const lastEvent = (daemon, name) => daemon.events.findLast(({ event }) => event === name);

/** Three voters on loopback with a key and default timings, and `members` in this process that do not vote. */
export class Voters {
  members = [];
  #dir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  #settings = { cluster: basename(this.#dir), bind: '127.0.0.1:0', keys: [newKey()], quorum: { voters: IDS } };
  #daemons = new Map();
  #wrapper;
  #destroy = () => {
    for (const daemon of this.daemons) daemon.signal('SIGKILL');
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  };

  /** Runs `measure` on a fresh cluster, which is gone afterwards. `wrapper` is a command that each voter runs under. With a `quorum` on a store, the three are plain members. */
  static async run(measure, { memberIds = ['a', 'b'], wrapper = [], quorum } = {}) {
    const voters = new Voters();
    voters.#wrapper = wrapper;
    if (quorum) voters.#settings.quorum = quorum;
    process.on('exit', voters.#destroy);
    try {
      await voters.#begin(memberIds);
      return await measure(voters);
    } finally {
      await Promise.allSettled(voters.members.map((member) => member.stop()));
      process.off('exit', voters.#destroy);
      voters.#destroy();
    }
  }

  get daemons() {
    return [...this.#daemons.values()];
  }

  /** Starts a voter, on its old disk if it has one. */
  start(id) {
    const spawnWrapped = (program, args, options) => {
      const [first, ...others] = [...this.#wrapper, program, ...args];
      return spawn(first, others, options);
    };
    const host = { dir: join(this.#dir, id), spawn: spawnWrapped };
    mkdirSync(host.dir, { recursive: true });
    this.#daemons.set(id, new Daemon(host, { ...this.#configOf(id), dataDir: 'data' }, () => undefined));
    return this.#daemons.get(id).ready();
  }

  /** Runs `work` with one more member that does not vote, in a process of its own. */
  withRemoteMember(work) {
    return withRemote(MEMBER_PROCESS, async (remote) => {
      await within(remote.call('start', this.#configOf(randomUUID())), 'a node to start');
      return work(remote);
    });
  }

  /** Waits until the nodes that are up hold each other ALIVE and know the same leader, and resolves with it. */
  leader() {
    return until(async () => {
      const daemons = this.daemons.filter(({ isUp }) => isUp);
      const statuses = await Promise.all(this.members.map((member) => member.quorum.status()));
      const known = [...statuses, ...daemons.map((daemon) => lastEvent(daemon, 'leader'))];
      const ids = [...daemons, ...this.members].map(({ id }) => id);
      const isWhole = daemons.every(({ view }) => ids.every((id) => view.get(id)?.status === 'ALIVE'));
      return isWhole && daemons.find(({ id }) => known.every((word) => word?.leader === id));
    }, 'one leader');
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

  #configOf(id) {
    const readies = this.daemons.filter(({ isUp }) => isUp).map((daemon) => lastEvent(daemon, 'ready'));
    return { ...this.#settings, id, seeds: [...this.members, ...readies].map(({ addr }) => addr) };
  }

  async #begin(memberIds) {
    for (const id of IDS) await this.start(id);
    for (const id of memberIds) this.members.push(await startNode(this.#configOf(id)));
    await this.leader();
  }
}
