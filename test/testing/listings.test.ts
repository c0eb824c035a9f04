import { expect, onTestFinished, test } from 'vitest';
import { createTestCluster } from '../../dist/testing.js';

test('a listing of many pages has every lease in order, and the next one has what was granted since', async () => {
  const cluster = await createTestCluster();
  onTestFinished(cluster.stop);
  const [a, b] = cluster.nodes;
  const names = Array.from({ length: 2500 }, (_, at) => `job-${at}`);
  const listed = async () => (await b.quorum.leases()).map(({ name }) => name);
  const [first] = await Promise.all(names.map((name) => a.acquireLease(name)));
  expect(await listed()).toEqual(names.toSorted());

  await first.release();
  await b.acquireLease('job-x');
  expect(await listed()).toEqual([...names.slice(1).sort(), 'job-x']);
  expect((await a.explain('n2')).holds.leases).toMatchObject([{ name: 'job-x' }]);
});
