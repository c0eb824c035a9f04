// All that differs between the two sides of a membership row.
import { randomBytes } from 'node:crypto';
import { Daemon } from '../../lab/daemon.js';
import { SerfAgent } from '../../lab/serf.js';

const keys = [randomBytes(32).toString('base64')];

// One suspicion is one member at one incarnation, however many nodes hear of it.
export const PRODUCTS = {
  ours: {
    name: 'forge-cluster',
    configFile: 'node.json',
    launch: (host, config, onEvent) => new Daemon(host, { ...config, keys, dataDir: 'data' }, onEvent),
    showsTag: ({ tags }, turn) => tags.turn === turn,
    suspicions: (cluster) =>
      new Set(cluster.changes({ status: 'SUSPECT' }).map(({ id, incarnation }) => `${id} ${incarnation}`)).size,
  },
  theirs: {
    name: 'Serf',
    configFile: 'serf.json',
    launch: (host, config, onEvent) => new SerfAgent(host, config, onEvent),
    showsTag: ({ reason }) => reason === 'updated',
    // Serf logs no incarnations, but the accused refutes each suspicion once. One that never reaches it is not counted.
    suspicions: (cluster) => cluster.sightings.filter(({ event }) => event.event === 'refuted').length,
  },
};
