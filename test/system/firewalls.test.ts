import { expect, test } from 'vitest';
import { faultLasts, throughout } from '../support/eventually.js';
import { accusations, steadyCluster } from './fixtures.js';

test('a node that can send but hears nothing goes DEAD alone, and does not flap', async () => {
  const cluster = await steadyCluster(7);

  cluster.network.cut({ to: ['n4'] });
  await expect.poll(() => cluster.allHold('n4', 'DEAD')).toBe(true);
  // The deaf node reaches verdicts of its own on the others, and can still send them.
  await expect.poll(() => cluster.changes({ by: 'n4', status: 'DEAD' })).not.toEqual([]);
  await faultLasts(8000);

  const changes = cluster.changes().filter(({ by }) => by !== 'n4');
  expect(changes.filter(({ id, status }) => id !== 'n4' && status === 'DEAD')).toEqual([]);
  expect(changes.filter(({ id, status }) => id === 'n4' && status === 'ALIVE')).toEqual([]);
});

test('a firewall that resets and refuses TCP while UDP works kills nobody', async () => {
  const cluster = await steadyCluster(5);
  const host = cluster.network.host('n2');
  const redials = cluster.network.count({ to: ['n2'], where: 'tcp flags == syn' });

  host.nft(`table inet firewall {
    chain input { type filter hook input priority 0; meta l4proto tcp reject with tcp reset; }
  }`);
  // Its watchers now see just what a crash shows: the stream ends, and the redial is refused.
  await host.exec('ss', ['--kill', '--tcp', 'state', 'established']);
  await expect.poll(() => redials().packets).toBeGreaterThanOrEqual(4);
  await throughout(8000, () => expect(accusations(cluster)).toEqual([]));
});

test('a firewall that resets TCP and drops UDP at once is a silence, not a crash', async () => {
  const cluster = await steadyCluster(5);
  const host = cluster.network.host('n2');

  host.nft(`table inet firewall {
    chain input { type filter hook input priority 0; meta l4proto tcp reject with tcp reset; meta l4proto udp drop; }
  }`);
  await host.exec('ss', ['--kill', '--tcp', 'state', 'established']);
  await expect.poll(() => cluster.allHold('n2', 'DEAD')).toBe(true);

  expect([...new Set(accusations(cluster, { of: 'n2' }).map(({ reason }) => reason))]).toEqual(['silent']);
});

test('a path that drops large packets is named by doctor, and gets nobody suspected', async () => {
  const cluster = await steadyCluster(5);
  cluster.network.host('n2').nft(`table inet path {
    chain input { type filter hook input priority 0; meta length > 1280 drop; }
  }`);

  const { findings } = JSON.parse((await cluster.node('n1').cli('doctor', '--json')).stdout);
  expect(findings.filter(({ code }) => code !== 'STALLS')).toMatchObject([
    { code: 'MTU_TOO_SMALL', members: ['n2', 'n1', 'n3', 'n4', 'n5'] },
  ]);
  expect(accusations(cluster)).toEqual([]);
});
