import { expect, inject, test } from 'vitest';
import { throughout } from '../../support/eventually.js';
import { accusations, allSeeTags, steadyCluster, warningCodes } from '../fixtures.js';

const NODES = inject('nodes');

test(`a link cut one way and another cut both ways bring no suspicion among ${NODES} nodes`, async () => {
  const cluster = await steadyCluster(NODES);
  const { network } = cluster;
  const [a, b] = await watchingPair(cluster, []);
  const [c, d] = await watchingPair(cluster, [a, b]);

  network.cut({ from: [a], to: [b] });
  network.split([c], [d]);
  await throughout(12_000, () => expect(accusations(cluster)).toEqual([]));
});

/** A link matters only between a watcher and its subject, and those two hold a stream open. */
async function watchingPair(cluster, taken) {
  const free = cluster.up.filter(({ id }) => !taken.includes(id));
  const [watcher, ...others] = free;
  const { stdout } = await watcher.host.exec('ss', ['--tcp', '--numeric', 'state', 'established']);
  return [watcher.id, others.find(({ id }) => stdout.includes(cluster.addr(id))).id];
}

test.each([
  ['one', [{ from: ['n2'] }, { to: ['n2'] }]],
  ['all', [{}]],
])(
  `with UDP blocked for %s of ${NODES} nodes, nobody is suspected, updates spread and the cause is named`,
  async (_, cuts) => {
    const cluster = await steadyCluster(NODES);

    cluster.network.cut(...cuts.map((cut) => ({ ...cut, protocol: 'udp' })));
    await expect.poll(() => warningCodes(cluster, 'n2')).toContain('UDP_BLOCKED');
    await cluster.node('n2').ask('node', 'tag', 'zone=b');
    await cluster.node('n3').ask('node', 'tag', 'zone=c');

    await expect
      .poll(() => allSeeTags(cluster, 'n2', { zone: 'b' }) && allSeeTags(cluster, 'n3', { zone: 'c' }))
      .toBe(true);
    expect(accusations(cluster)).toEqual([]);
  },
);
