import { expect, test } from 'vitest';
import { names } from '../../lab/cluster.js';
import { faultLasts } from '../support/eventually.js';
import { newCluster } from './fixtures.js';

const notJoined = (cluster, by) => cluster.warnings(by).find(({ code }) => code === 'NOT_JOINED')?.message;

test('nodes whose seed name does not resolve for 20 s say so, then form one cluster', async () => {
  const cluster = await newCluster({ seeds: ['seeds.lab'] });

  await cluster.startAll(5);
  await faultLasts(20_000);
  for (const host of names(5)) expect(notJoined(cluster, host)).toContain('seeds.lab:7946 does not resolve');
  expect(cluster.up.map(({ view }) => view.size)).toEqual([1, 1, 1, 1, 1]);
  cluster.network.setNames({ 'seeds.lab': ['n1', 'n2'] });

  await cluster.untilWhole();
  expect(cluster.up).toHaveLength(5);
});

test('nodes restarted on new hosts while the seed name still has the old ones say so, then form one cluster', async () => {
  const cluster = await newCluster({ seeds: ['seeds.lab'] }, ...names(3));
  const { network } = cluster;
  network.setNames({ 'seeds.lab': names(3) });
  await cluster.startAll(3);
  await cluster.untilWhole();

  await Promise.all(names(3).map((host) => network.powerOff(host)));
  for (const id of names(3)) await cluster.start(`new-${id}`, { id, dataDir: `${network.host(id).dir}/data` });
  for (const id of names(3)) await expect.poll(() => notJoined(cluster, `new-${id}`)).toContain(cluster.addr('n1'));
  network.setNames({ 'seeds.lab': names(3).map((id) => `new-${id}`) });

  await cluster.untilWhole();
  const members = await cluster.node('new-n2').ask('node', 'ls');
  expect(members.map(({ addr }) => addr)).toEqual(names(3).map((id) => cluster.addr(`new-${id}`)));
});

test('a cluster that restarts with its seed gone forms again from remembered peers, with its cordons', async () => {
  const cluster = await newCluster();
  const survivors = names(5).slice(1);
  await cluster.startAll(5);
  await cluster.untilWhole();
  await cluster.node('n2').ask('node', 'cordon', 'n4');
  await expect.poll(() => cluster.up.every(({ view }) => view.get('n4').cordoned)).toBe(true);

  await cluster.network.powerOff('n1');
  await Promise.all(survivors.map((host) => cluster.stop(host)));
  await Promise.all(survivors.map((host) => cluster.start(host)));

  await cluster.untilWhole();
  for (const host of survivors) {
    const members = await cluster.node(host).ask('node', 'ls');
    expect(members.filter(({ cordoned }) => cordoned).map(({ id }) => id)).toEqual(['n4']);
  }
});

test('a node that advertises an address nobody can reach says so, and names it', async () => {
  const cluster = await newCluster({}, ...names(4), 'dark');
  cluster.network.isolate('dark');
  await cluster.startAll(4);
  await cluster.untilWhole();

  await cluster.start('n5', { advertise: cluster.addr('dark') });

  const warning = { code: 'ADVERTISE_UNREACHABLE', message: expect.stringContaining(cluster.addr('dark')) };
  await expect.poll(() => cluster.warnings('n5')).toContainEqual(expect.objectContaining(warning));
});
