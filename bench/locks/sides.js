// The rows. `serve(network, use)` starts a side's servers on hosts of their own, and gives `use` each replica's settings.
import { Agent } from '../../lab/agent.js';
import { Cluster, names } from '../../lab/cluster.js';
import { Postgres } from '../../lab/postgres.js';
import { until } from '../../lab/until.js';
import { withServers } from '../compare/rivals/servers.js';
import { newKey } from '../quorum/voters.js';

const forge = (shared, options) => (id, host) => ({
  client: 'forge',
  config: { ...shared, id, bind: `${host.ip}:0` },
  options,
});

const onVoters = (options) => async (network, use) => {
  const shared = { keys: [newKey()], quorum: { voters: names(3) } };
  const voters = new Cluster(network, shared);
  await voters.startAll(3);
  return use(forge({ ...shared, seeds: names(3).map((host) => voters.addr(host)) }, options));
};

const onPostgres = (settingsOf) => async (network, use) =>
  withServers(new Postgres([], await network.addHost('postgres')), async (server) =>
    use(settingsOf((await server.start()).url)),
  );

const advisory = (heartbeat) => onPostgres((url) => () => ({ client: 'advisory', url, heartbeat }));

const onRedis = (options, commandTimeout) => async (network, use) => {
  const host = await network.addHost('redis');
  const server = new Agent(host.spawn('redis-server', ['--protected-mode', 'no', '--dir', host.dir]));
  let isReady = false;
  server.log.on('line', (line) => {
    isReady ||= line.includes('Ready to accept');
  });
  await until(() => isReady, 'redis-server', 30_000);
  return use(() => ({ client: 'redis', host: host.ip, options, commandTimeout }));
};

/** `renewMs` is how often an owner renews. A variant takes a lock just as the row above it does. */
export const SIDES = {
  voters: { label: 'forge-cluster, voters', renewMs: 1250, serve: onVoters({}) },
  crash: {
    label: 'forge-cluster, releaseOnCrash',
    renewMs: 1250,
    isVariant: true,
    serve: onVoters({ releaseOnCrash: true }),
  },
  postgres: {
    label: 'forge-cluster, PostgreSQL',
    renewMs: 1250,
    serve: onPostgres((postgres) => forge({ keys: [newKey()], quorum: { postgres } }, {})),
  },
  redis: { label: 'redis-semaphore, default', renewMs: 8000, serve: onRedis({}) },
  redis5: { label: 'redis-semaphore, 5 s', renewMs: 4000, isVariant: true, serve: onRedis({ lockTimeout: 5000 }) },
  redisTuned: {
    label: 'redis-semaphore, 5 s, tuned',
    renewMs: 1000,
    isVariant: true,
    serve: onRedis({ lockTimeout: 5000, refreshInterval: 1000 }, 2000),
  },
  advisory: { label: 'Advisory lock, default', renewMs: 1000, serve: advisory() },
  advisoryTuned: {
    label: 'Advisory lock, 5 s, tuned',
    renewMs: 1000,
    isVariant: true,
    serve: advisory({ idleSessionMs: 5000, everyMs: 1000, timeoutMs: 2000 }),
  },
};
