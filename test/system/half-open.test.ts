import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { newNetwork, steadyCluster } from './fixtures.js';

const CLIENT = fileURLToPath(new URL('half-open-client.js', import.meta.url));
/** Left alone, the kernel retransmits for a quarter of an hour. */
const PATIENCE_MS = 12_000;

test('under dropped packets TCP_USER_TIMEOUT ends a socket after 3 s, while one without it stays open', async () => {
  const network = await newNetwork('client', 'server');
  const listen = 'const server = net.createServer().listen(0, () => process.send(server.address().port))';
  const stdio = ['ignore', 'inherit', 'inherit', 'ipc'];
  const [port] = await once(network.host('server').spawn(process.execPath, ['--eval', listen], { stdio }), 'message');
  const client = network.host('client').spawn(process.execPath, [CLIENT, network.host('server').ip, port], { stdio });
  expect((await once(client, 'message'))[0]).toEqual({ guarded: 3000, plain: 0 });

  const ends = [];
  network.isolate('server');
  client.on('message', (end) => ends.push(end)).send('write');
  await faultLasts(PATIENCE_MS);

  expect(ends).toMatchObject([{ name: 'guarded', code: 'ETIMEDOUT' }]);
  expect(ends[0].afterMs).toBeGreaterThan(2900);
});

test('a node ends its stream to a silent host within seconds, before any verdict on it', async () => {
  const cluster = await steadyCluster(3, { suspectTimeoutMs: 60_000, majorityGraceMs: 60_000 });
  const streamsToN3 = async () => {
    const filter = ['state', 'established', 'dst', cluster.addr('n3')];
    return (await cluster.network.host('n1').exec('ss', ['--tcp', '--numeric', '--no-header', ...filter])).stdout;
  };
  expect(await streamsToN3()).not.toBe('');

  await cluster.network.powerOff('n3');

  await expect.poll(streamsToN3, { timeout: PATIENCE_MS, interval: 200 }).toBe('');
  expect(cluster.changes({ status: 'DEAD' })).toEqual([]);
});
