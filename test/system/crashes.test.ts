import { join } from 'node:path';
import { expect, test } from 'vitest';
import { throughout } from '../support/eventually.js';
import { accusations, declaredDead, steadyCluster } from './fixtures.js';

test.each([
  ['is killed', (cluster) => cluster.kill('n6')],
  ['loses its host', (cluster) => cluster.network.powerOff('n6')],
])('a node that %s just after it joins is found DEAD', async (_, fail) => {
  const cluster = await steadyCluster(5);

  await cluster.start('n6');
  await expect.poll(() => cluster.node('n1').view.has('n6'), { interval: 1 }).toBe(true);
  await fail(cluster);

  await expect.poll(() => cluster.allHold('n6', 'DEAD')).toBe(true);
  expect(declaredDead(cluster)).toEqual(['n6']);
});

test.each([
  ['crashed, with its disk', (cluster) => cluster.kill('n3'), true],
  ['lost its host and its disk', (cluster) => cluster.network.powerOff('n3'), false],
])(
  'a node that %s and is back at once on another address has one entry, with that address',
  async (_, fail, hasDisk) => {
    const cluster = await steadyCluster(5);
    const dataDir = hasDisk ? join(cluster.network.host('n3').dir, 'data') : 'data';

    await fail(cluster);
    await cluster.start('spare', { id: 'n3', dataDir });

    const entry = { addr: cluster.addr('spare'), status: 'ALIVE' };
    await expect.poll(() => cluster.up.map(({ view }) => view.get('n3'))).toMatchObject(Array(5).fill(entry));
    // The old address must not bring a late verdict on the new instance.
    cluster.record();
    await throughout(7000, () => expect(accusations(cluster)).toEqual([]));
    const members = await cluster.node('n1').ask('node', 'ls');
    expect(members.map(({ id }) => id)).toEqual(['n1', 'n2', 'n3', 'n4', 'n5']);
    expect(members[2]).toMatchObject(entry);
  },
);

test('SIGTERM with every peer unreachable exits 0 and frees the port', async () => {
  const cluster = await steadyCluster(5);
  cluster.network.isolate('n2');
  // By now it has dials and writes that will never be answered.
  await expect.poll(() => accusations(cluster, { by: 'n2' })).not.toEqual([]);

  expect(await cluster.stop('n2')).toEqual({ code: 0, signal: null, stderr: '' });

  const listeners = await cluster.network.host('n2').exec('ss', ['--listening', '--tcp', '--udp', '--no-header']);
  expect(listeners).toMatchObject({ code: 0, stdout: '' });
  await cluster.start('n2');
  cluster.network.heal();
  await cluster.untilWhole();
});

test('hosts that vanish together are all found DEAD, and no survivor is', async () => {
  const cluster = await steadyCluster(12);
  const lost = ['n1', 'n2', 'n3', 'n4', 'n5', 'n6', 'n7', 'n8', 'n9'];

  await Promise.all(lost.map((id) => cluster.network.powerOff(id)));

  await expect.poll(() => lost.every((id) => cluster.allHold(id, 'DEAD'))).toBe(true);
  expect(declaredDead(cluster).sort()).toEqual(lost);
});
