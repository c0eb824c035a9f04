import { randomBytes } from 'node:crypto';
import { Daemon } from './daemon.js';
import { until } from './until.js';

const PORT = 7946;
const STARTS_AT_ONCE = 3;

/** n1, n2 and so on. */
export const names = (count) => Array.from({ length: count }, (_, index) => `n${index + 1}`);

/**
 * forge-cluster daemons that share a key, one to a host of a lab network. It is read like the simulator's cluster,
 * but all that it knows comes from the daemons' logs, with the daemons' own timestamps.
 */
export class Cluster {
  /** `{ atMs, by, event }` for each log line since `record`. `atMs` compares with `Date.now()`. */
  sightings = [];
  #settings;
  #nodes = new Map();

  /** `settings` go into every node.json. */
  constructor(network, settings = {}) {
    this.network = network;
    this.#settings = { keys: [randomBytes(32).toString('base64')], ...settings };
  }

  node(host) {
    const node = this.#nodes.get(host);
    if (!node) throw new Error(`No node was started on ${host}`);
    return node;
  }

  get up() {
    return [...this.#nodes.values()].filter((node) => node.isUp);
  }

  addr(host) {
    return `${this.network.host(host).ip}:${PORT}`;
  }

  /**
   * Starts a node, named after its host and seeded with the first host unless told otherwise. A host is made if
   * need be. On one used before, the node has the same disk and settings.
   */
  async start(host, changes = {}) {
    await this.#ensureHost(host);
    const usual = { id: host, bind: this.addr(host), seeds: [this.addr(this.network.hosts[0].name)], dataDir: 'data' };
    const config = { ...usual, ...this.#settings, ...this.#nodes.get(host)?.config, ...changes };
    const node = new Daemon(this.network.host(host), config, (event) =>
      this.sightings.push({ atMs: event.time, by: host, event }),
    );
    this.#nodes.set(host, node);
    return node.ready();
  }

  /** Starts n1, n2 and so on, a few at a time, so that the later ones do not starve the first of CPU. */
  async startAll(count) {
    for (const host of names(count)) await this.#ensureHost(host);
    for (const waiting = names(count); waiting.length > 0; ) {
      await Promise.all(waiting.splice(0, STARTS_AT_ONCE).map((host) => this.start(host)));
    }
  }

  /** kill -9: the host stays up. */
  kill(host) {
    this.node(host).signal('SIGKILL');
    return this.node(host).exited;
  }

  stop(host) {
    this.node(host).signal('SIGTERM');
    return this.node(host).exited;
  }

  pause(host) {
    this.node(host).signal('SIGSTOP');
  }

  resume(host) {
    this.node(host).signal('SIGCONT');
  }

  /** Every node that is up holds exactly those nodes live, and all of them ALIVE. */
  isWhole() {
    const { up } = this;
    return up.every(
      ({ view }) =>
        up.every(({ id }) => view.get(id)?.status === 'ALIVE') &&
        [...view.values()].filter(({ status }) => status !== 'DEAD').length === up.length,
    );
  }

  untilWhole() {
    return until(() => this.isWhole(), 'the cluster to be whole');
  }

  /** Whether every other node that is up holds this member in one of these statuses. */
  allHold(id, ...statuses) {
    return this.up.every((node) => node.id === id || statuses.includes(node.view.get(id)?.status));
  }

  /** Forgets the sightings so far. */
  record() {
    this.sightings = [];
  }

  /** The `member` events, each with the host that logged it as `by`. */
  changes({ by, of, status } = {}) {
    return this.#events('member', by).filter(
      (change) => (of ?? change.id) === change.id && (status ?? change.status) === change.status,
    );
  }

  warnings(by) {
    return this.#events('warning', by);
  }

  #events(kind, host) {
    return this.sightings
      .filter(({ by, event }) => event.event === kind && (host ?? by) === by)
      .map(({ by, event }) => ({ ...event, by }));
  }

  async #ensureHost(name) {
    if (!this.network.hosts.some((host) => host.name === name)) await this.network.addHost(name);
  }
}
