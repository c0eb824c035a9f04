import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect } from 'vitest';
import { Channel } from '../../dist/actors/channel.js';
import { DetectorPool } from '../../dist/actors/detector/pool.js';
import { MAX_RESTARTS } from '../../dist/actors/restart-budget.js';
import { eventually } from '../support/eventually.js';
import { bindAndRelease } from '../support/peer.js';
import { test } from '../support/sandbox.js';

describe.concurrent('an actor that dies', () => {
  test.for(['network', 'membership'])('is restarted, and the node goes on as it was: %s', async (name, { sandbox }) => {
    const a = await sandbox.node({ id: 'a' });
    const b = await sandbox.node({ id: 'b', seeds: [a.addr] });
    await Promise.all([a.joined(), b.joined()]);
    await Promise.all([a.editTags({ before: 'yes' }), a.setReady(false), a.cordon('b')]);
    const { addr } = a;
    const warnings = [];
    a.on('warning', ({ code }) => warnings.push(code));

    await a.members();
    await a.supervisor[name].thread.worker.terminate();
    await a.editTags({ after: 'yes' });
    await b.setTags({ heard: 'yes' });

    for (const node of [a, b]) {
      await eventually(async () =>
        expect(await node.members()).toMatchObject([
          { id: 'a', addr, status: 'ALIVE', ready: false, tags: { before: 'yes', after: 'yes' } },
          { id: 'b', status: 'ALIVE', cordoned: true, tags: { heard: 'yes' } },
        ]),
      );
    }
    expect(warnings).toContain('ACTOR_RESTARTED');
  });

  test('fails the calls that were in flight', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    const death = node.supervisor.membership.thread.worker.terminate();
    const outcomes = await Promise.allSettled([node.members(), node.setReady(false)]);
    await death;

    expect(outcomes).toMatchObject(Array(2).fill({ reason: { code: 'ACTOR_FAILED' } }));
    expect(await node.members()).toMatchObject([{ id: 'a', ready: true }]);
  });

  test('again and again stops the node, with its port freed', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    const stopped = once(node, 'stopped');
    for (let deaths = 0; deaths <= MAX_RESTARTS; deaths++) {
      await eventually(() => expect(node.supervisor.network.isRunning).toBe(true));
      await node.supervisor.network.thread.worker.terminate();
    }

    expect(await stopped).toMatchObject([{ code: 'ACTOR_FAILED' }]);
    await bindAndRelease(node.addr);
  });

  test('just as the node stops does not come back', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    await node.supervisor.network.thread.worker.terminate();
    await node.stop();
    expect(node.supervisor.network.thread.worker.threadId).toBe(-1);
    await bindAndRelease(node.addr);
  });

  test.for(['idle', 'at work'])('is replaced if it is the detector, %s', async (moment, { sandbox }) => {
    const failures = [];
    const detector = new DetectorPool((error) => failures.push(error));
    sandbox.defer(() => detector.pool.destroy());
    const silentForTheMean = () => detector.assess(Float64Array.of(1000, 1000, 10));
    await silentForTheMean();

    const death = detector.pool.threads[0].terminate();
    if (moment === 'at work') expect(await silentForTheMean()).toBeUndefined();
    await death;

    expect((await silentForTheMean())[0]).toBeCloseTo(Math.log10(2));
    expect(failures).toEqual([]);
  });
});

test('a channel holds a bounded queue for a reader that is away, and keeps its order', async ({ sandbox }) => {
  const received = [];
  const [writer, reader] = [new Channel(() => undefined, 10_000), new Channel((item) => received.push(item))];
  sandbox.defer(() => writer.close());
  const accepted = Array.from({ length: 1000 }, (_, item) => item).filter((item) => writer.post(item, 744));
  for (const state of ['old', 'new']) writer.postLatest('state', state);
  expect(accepted).toHaveLength(11);

  const { port1, port2 } = new MessageChannel();
  writer.attach(port1);
  reader.attach(port2);
  await eventually(() => expect(received).toEqual([...accepted, 'new']));
  expect(writer.post('more')).toBe(true);
});
