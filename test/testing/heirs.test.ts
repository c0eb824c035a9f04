// Who takes a job over: the newest process when its owner leaves, and the longest waiter when its owner fails.
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { createTestCluster } from '../../dist/testing.js';

/** Five instances of one singleton, started in order. `work` is given the instance's name, such as `n1 old`. */
async function fleet(work = (_name, signal) => once(signal, 'abort')) {
  const cluster = await createTestCluster({ nodes: 5 });
  onTestFinished(cluster.stop);
  // So that the first owner's release crosses the network.
  await cluster.nodes[0].quorum.transfer('n3');
  const owners = [];
  const start = async (node, version) => {
    const name = `${node.id} ${version}`;
    const job = node.singleton('job', ({ signal }) => {
      owners.push(name);
      return work(name, signal);
    });
    await cluster.advance(200);
    return job;
  };
  const jobs = [];
  for (const node of cluster.nodes) jobs.push(await start(node, 'old'));
  return { cluster, owners, start, jobs };
}

test('a rollout that starts each instance before it stops one moves a singleton once', async () => {
  const { cluster, owners, start, jobs } = await fleet();
  for (const [index, old] of jobs.entries()) {
    // One process runs a name once, so the new instance takes the place of the one that went last.
    if (index === 0) await jobs.at(-1).stop();
    await start(cluster.nodes.at(index - 1), 'new');
    await old.stop();
    await cluster.advance(200);
  }
  expect(owners).toEqual(['n1 old', 'n5 new']);
});

test('a rolling restart behind cordons moves a singleton twice', async () => {
  const { cluster, owners, start, jobs } = await fleet();
  for (const [index, node] of cluster.nodes.entries()) {
    await node.cordon(node.id);
    await cluster.advance(200);
    await jobs[index].stop();
    await start(node, 'new');
    await node.uncordon(node.id);
  }
  expect(owners).toEqual(['n1 old', 'n5 old', expect.stringContaining('new')]);
});

test('two new instances whose work fails do not keep it from the old ones', async () => {
  const { cluster, owners, jobs } = await fleet((name, signal) => /n[45]/.test(name) || once(signal, 'abort'));
  const warnings = [];
  cluster.nodes[4].on('warning', ({ code }) => warnings.push(code));
  await jobs[0].stop();
  await cluster.advance(200);
  expect(warnings).toEqual(['WORK_FAILED']);
  expect(owners).toEqual(['n1 old', 'n5 old', 'n2 old']);
});

test('after a crash, the longest waiter takes over', async () => {
  const { cluster, owners, jobs } = await fleet();
  await jobs[0].stop();
  await cluster.advance(200);
  cluster.crash('n5');
  await cluster.advance(6000);
  expect(owners).toEqual(['n1 old', 'n5 old', 'n2 old']);
});

test('a plain waiter at the head of the queue keeps its turn', async () => {
  const { cluster, owners, start, jobs } = await fleet();
  for (const job of jobs.slice(1)) await job.stop();
  const waiting = cluster.nodes[1].acquireLease('job');
  await cluster.advance(200);
  await start(cluster.nodes[2], 'new');
  await jobs[0].stop();
  await cluster.advance(200);
  expect(owners).toEqual(['n1 old']);
  expect((await waiting).isValid()).toBe(true);
});
