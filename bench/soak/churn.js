import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../../dist/api/client.js';
import { names } from '../../lab/cluster.js';
import { Daemon } from '../../lab/daemon.js';
import { until } from '../../lab/until.js';

export const NODES = 16;
const LONG_LIVED = 13;
const REAP_AFTER_MS = 20_000;

/** Daemons on the loopback of one lab host. Most are left alone, two restart again and again, and one is always new. */
export class Churn {
  counts = { kills: 0, leaves: 0, newcomers: 0, tagChanges: 0 };
  #host;
  #settings = { bind: '127.0.0.1:0', keys: [randomBytes(32).toString('base64')], reapAfterMs: REAP_AFTER_MS };
  #daemons = [];

  constructor(host) {
    this.#host = host;
  }

  get longLived() {
    return this.#daemons.slice(0, LONG_LIVED);
  }

  async begin() {
    for (const id of names(NODES)) this.#daemons.push(await this.#start(id));
    await this.untilWhole();
  }

  /** Changes a tag and replaces a process. Three places take turns and two signals do, so every pairing comes up. */
  async step(turn) {
    const { host } = this.longLived[turn % LONG_LIVED];
    await new Client(join(host.dir, 'data')).call('editTags', { set: { turn: String(turn) } });
    this.counts.tagChanges++;

    const place = LONG_LIVED + (turn % (NODES - LONG_LIVED));
    const [old, isKill, isNewcomer] = [this.#daemons[place], turn % 2 === 0, place === NODES - 1];
    old.signal(isKill ? 'SIGKILL' : 'SIGTERM');
    await old.exited;
    this.counts[isKill ? 'kills' : 'leaves']++;
    if (isNewcomer) this.counts.newcomers++;
    this.#daemons[place] = await this.#start(isNewcomer ? `newcomer${turn}` : old.id);
  }

  untilWhole() {
    const holdsAll = ({ view }) => this.#daemons.every(({ id }) => view.get(id)?.status === 'ALIVE');
    return until(() => this.#daemons.every(holdsAll), 'the cluster to be whole');
  }

  #start(id) {
    const host = { dir: join(this.#host.dir, id), spawn: (...args) => this.#host.spawn(...args) };
    const seeds = this.#daemons.slice(0, 1).map(({ events }) => events.find(({ event }) => event === 'ready').addr);
    mkdirSync(host.dir, { recursive: true });
    return new Daemon(host, { ...this.#settings, id, seeds, dataDir: 'data' }, () => undefined).ready();
  }
}
