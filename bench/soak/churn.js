import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '../../dist/api/client.js';
import { Agent } from '../../lab/agent.js';
import { names } from '../../lab/cluster.js';
import { Daemon } from '../../lab/daemon.js';
import { until } from '../../lab/until.js';
import { within } from '../kit/timing.js';
import { newKey } from '../quorum/voters.js';

export const NODES = 16;
const LONG_LIVED = 13;
const APP = fileURLToPath(new URL('./app.js', import.meta.url));
const SETTINGS = { bind: '127.0.0.1:0', dataDir: 'data', reapAfterMs: 20_000, quorum: { voters: ['n1', 'n2', 'n15'] } };

/** n2, n4 and so on to n14 are daemons, each with a worker. The others are embedded. */
const isDaemon = (place) => place % 2 === 1 && place < NODES - 1;

/**
 * Nodes on the loopback of one lab host. Most are left alone. A daemon and an embedded voter restart again and again,
 * one node is always new, and so is one more worker of n2.
 */
export class Churn {
  counts = { kills: 0, leaves: 0, newcomers: 0, tagChanges: 0, workers: 0 };
  #host;
  #load;
  #keys = [newKey()];
  #nodes = [];
  #workers = [];
  #passingWorker;
  #seeds = [];

  constructor(host, load) {
    this.#host = host;
    this.#load = load;
  }

  /** The processes that last the whole run, by kind. */
  get longLived() {
    const nodes = this.#nodes.slice(0, LONG_LIVED);
    return {
      'Embedded nodes': nodes.filter((_, place) => !isDaemon(place)),
      Daemons: nodes.filter((_, place) => isDaemon(place)),
      Workers: this.#workers,
    };
  }

  async begin() {
    for (const [place, id] of names(NODES).entries()) {
      this.#nodes.push(await this.#start(place, id));
      if (place < 2) this.#seeds.push(this.#nodes[place].events.find(({ event }) => event === 'ready').addr);
    }
    await this.untilWhole();
    for (const daemon of this.#nodes.filter((_, place) => isDaemon(place))) {
      this.#workers.push(await this.#startWorker(daemon, `${daemon.id}'s worker`));
    }
    this.#passingWorker = await this.#startWorker(this.#nodes[1]);
  }

  /** Changes a tag, and replaces a worker and a node. Three places take turns and two signals do, so every pairing comes up. */
  async step(turn) {
    const { host } = this.#nodes[turn % LONG_LIVED];
    await new Client(join(host.dir, 'data')).call('editTags', { set: { turn: String(turn) } });
    this.counts.tagChanges++;

    const place = LONG_LIVED + (turn % (NODES - LONG_LIVED));
    const [old, isKill, isNewcomer] = [this.#nodes[place], turn % 2 === 0, place === NODES - 1];
    const ends = [old, this.#passingWorker].map((agent) => agent.end(isKill ? 'SIGKILL' : 'SIGTERM'));
    await within(Promise.all(ends), `${old.id} and a worker to end`, 120_000);
    this.counts[isKill ? 'kills' : 'leaves']++;
    if (isNewcomer) {
      this.counts.newcomers++;
      rmSync(old.host.dir, { recursive: true });
    }
    this.#nodes[place] = await this.#start(place, isNewcomer ? `newcomer${turn}` : old.id);
    this.#passingWorker = await this.#startWorker(this.#nodes[1]);
    this.counts.workers++;
    // Or this process would keep an hour of their logs.
    for (const { events } of this.#nodes) events.length = 0;
  }

  async untilWhole() {
    const holdsAll = ({ view }) => this.#nodes.every(({ id }) => view.get(id)?.status === 'ALIVE');
    const ended = () => [...this.#nodes, ...this.#workers].find(({ isUp }) => !isUp);
    await until(() => ended() || this.#nodes.every(holdsAll), 'the cluster to be whole', 180_000);
    if (ended()) throw new Error(`${ended().id} ended by itself: ${JSON.stringify(await ended().exited)}`);
  }

  #start(place, id) {
    const host = { dir: join(this.#host.dir, id), spawn: (...args) => this.#host.spawn(...args) };
    const config = { ...SETTINGS, id, keys: this.#keys, seeds: this.#seeds };
    const listener = this.#load.listener(place < LONG_LIVED && !isDaemon(place) && id);
    mkdirSync(host.dir, { recursive: true });
    return new Daemon(host, config, listener, isDaemon(place) ? undefined : APP).ready();
  }

  async #startWorker({ host }, id) {
    const worker = new Agent(host.spawn(process.execPath, [APP, '--connect', join(host.dir, 'node.json')]));
    const listener = this.#load.listener(id);
    let isReady = false;
    worker.id = id;
    worker.log.on('line', (line) => {
      const event = JSON.parse(line);
      isReady ||= event.event === 'ready';
      listener(event);
    });
    await until(() => isReady || !worker.isUp, 'a worker to connect');
    if (!isReady) throw new Error(`A worker did not start: ${(await worker.exited).stderr}`);
    return worker;
  }
}
