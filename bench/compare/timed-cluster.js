import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster } from '../../lab/cluster.js';
import { until } from '../../lab/until.js';

/** Serf can take over a minute to declare half of a cluster DEAD. */
const LIMIT_MS = 240_000;

/** A cluster of either product. An event's time is when its log line reaches this thread, by `performance.now()`. */
export class TimedCluster extends Cluster {
  #nodes = new Map();

  constructor(network, product) {
    super(network);
    this.product = product;
  }

  node(host) {
    return this.#nodes.get(host);
  }

  get up() {
    return [...this.#nodes.values()].filter((node) => node.isUp);
  }

  async start(host) {
    // Serf gives up if its seed is not there yet.
    if (host !== 'n1') await this.node('n1').ready();
    const config = { id: host, bind: this.addr(host), seeds: [this.addr('n1')] };
    const onEvent = (event) => this.sightings.push({ atMs: performance.now(), by: host, event });
    this.#nodes.set(host, this.product.launch(this.network.host(host), config, onEvent));
    return this.node(host).ready();
  }

  /** Both products read their tags again at SIGHUP, which keeps a client's start out of the time. */
  stageTags(id, tags) {
    const { host, config } = this.node(id);
    writeFileSync(join(host.dir, this.product.configFile), JSON.stringify({ ...config, tags }));
  }

  until(condition, what) {
    return until(condition, what, LIMIT_MS);
  }

  /** Resolves to the time of the change that made it so. */
  async untilWhole() {
    await this.until(() => this.isWhole(), 'a whole cluster');
    return this.sightings.findLast(({ event }) => event.event === 'member')?.atMs;
  }

  /** Resolves to the time at which the last of the other nodes first logged such a change of the member. */
  async untilAllSee(id, fits) {
    const others = this.up.filter((node) => node.id !== id);
    const firstBy = (node) =>
      this.sightings.find(
        ({ by, event }) => by === node.id && event.event === 'member' && event.id === id && fits(event),
      );
    await this.until(() => others.every(firstBy), `the news of ${id} to spread`);
    return Math.max(...others.map((node) => firstBy(node).atMs));
  }
}
