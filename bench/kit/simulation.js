import { Cluster as Unrecorded } from '../../dist/sim/cluster.js';

/** A simulated cluster that can keep its nodes' events, for a test or a benchmark to ask about. */
export class Cluster extends Unrecorded {
  #sightings;

  observe(node, event) {
    this.#sightings?.push({ atMs: this.clock.nowMs, by: node.host, event });
    super.observe(node, event);
  }

  isolate(host) {
    return this.cut({ from: [host] }).cut({ to: [host] });
  }

  /** Keeps the events from now on, and forgets the earlier ones. */
  record() {
    this.#sightings = [];
    return this;
  }

  get sightings() {
    if (!this.#sightings) throw new Error('Call record() first');
    return this.#sightings;
  }

  changes({ by, of } = {}) {
    return this.#eventsBy(by).filter((event) => event.event === 'member' && (of ?? event.id) === event.id);
  }

  statusesSeen(filter) {
    return this.changes(filter).map(({ status }) => status);
  }

  warnings(by) {
    return this.#eventsBy(by).filter((event) => event.event === 'warning');
  }

  #eventsBy(by) {
    return this.sightings.filter((sighting) => (by ?? sighting.by) === sighting.by).map(({ event }) => event);
  }
}

/** A cluster that has formed and been steady for a while, recording its events from then on. */
export function simulate({ nodes, steadyFor = '15s', ...options }) {
  const cluster = new Cluster(options).startAll(nodes);
  if (cluster.timeUntil(() => cluster.isWhole(), '2m', 250) === Infinity)
    throw new Error(`${nodes} nodes did not form a cluster within two minutes`);
  return cluster.runFor(steadyFor).record();
}
