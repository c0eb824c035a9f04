import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { describe, expect, vi } from 'vitest';
import { DetectorPool } from '../../dist/actors/detector/pool.js';
import { queueOf } from '../../dist/actors/network/routing.js';
import { ActorThread } from '../../dist/actors/runtime/actor-thread.js';
import { Channel } from '../../dist/actors/runtime/channel.js';
import { systemClock } from '../../dist/actors/runtime/clocks.js';
import { RestartBackoff } from '../../dist/actors/runtime/restart-backoff.js';
import { generateKey } from '../../dist/wire/keys.js';
import { eventually } from '../support/eventually.js';
import { bindAndRelease } from '../support/peer.js';
import { hasRoster, hasStatus } from '../support/quorum.js';
import { engineOf, test, WITH_ENGINE } from '../support/sandbox.js';

/** The start of a program whose network actor dies, and finds its port taken from then on. */
const LOSES_ITS_PORT = `import { createSocket } from 'node:dgram';
  import { once } from 'node:events';
  ${WITH_ENGINE}
  const engine = await startEngine({ id: 'a', bind: '127.0.0.1:0' });
  const node = handleOf(engine);
  let failures = 0;
  node.on('warning', ({ code }) => code === 'ACTOR_RESTARTED' && failures++);
  await engine.actors.network.client.worker.terminate();
  const squatter = createSocket('udp4').bind(Number(node.addr.split(':')[1]), '127.0.0.1');`;

describe.concurrent('an actor that dies', () => {
  test.for(['network', 'membership'])(
    'during a reload comes back with the new settings: %s',
    async (name, { sandbox }) => {
      const [kept, withdrawn] = [generateKey(), generateKey()];
      const [keys, tags] = [[kept, withdrawn], { release: '1' }];
      const a = await sandbox.node({ id: 'a', keys, tags });
      const stranger = await sandbox.node({ id: 'stranger', keys: [withdrawn] });
      keys.pop();
      tags.release = '2';
      await Promise.allSettled([engineOf(a).actors[name].client.worker.terminate(), a.reload()]);

      await eventually(async () => expect((await a.keys()).keys).toHaveLength(1));
      expect(await a.members()).toMatchObject([{ tags: { release: '2' } }]);
      await expect(stranger.join([a.addr])).rejects.toMatchObject({ code: 'JOIN_FAILED' });
    },
  );

  test.for(['network', 'membership'])('is restarted, and the node goes on as it was: %s', async (name, { sandbox }) => {
    const a = await sandbox.node({ id: 'a' });
    const b = await sandbox.node({ id: 'b', seeds: [a.addr] });
    await Promise.all([a.joined(), b.joined()]);
    await Promise.all([a.editTags({ before: 'yes' }), a.setReady(false), a.cordon('b')]);
    const { addr } = a;
    const warnings = [];
    a.on('warning', ({ code }) => warnings.push(code));

    await a.members();
    await engineOf(a).actors[name].client.worker.terminate();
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
    const death = engineOf(node).actors.membership.client.worker.terminate();
    const outcomes = await Promise.allSettled([node.members(), node.setReady(false)]);
    await death;

    expect(outcomes).toMatchObject(Array(2).fill({ reason: { code: 'ACTOR_FAILED' } }));
    expect(await node.members()).toMatchObject([{ id: 'a', ready: true }]);
  });

  test('for good stops the node in the end, and says why', async ({ sandbox }) => {
    const host = sandbox.script(`${LOSES_ITS_PORT}
      // Each failure takes a minute, as the supervisor sees it.
      const now = performance.now.bind(performance);
      performance.now = () => now() + failures * 60_000;
      const [{ code, message }] = await once(node, 'stopped');
      console.log(code, message);
      squatter.close();`);

    expect(await host.exited).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ACTOR_FAILED .* is in use/) });
  });

  test('is refused calls during a backoff, which a stop does not wait for', async ({ sandbox }) => {
    const host = sandbox.script(`${LOSES_ITS_PORT}
      // Jitter makes the first backoff last for hours.
      Math.random = () => 1e6;
      while (failures < 2) await once(node, 'warning');
      console.log(await engine.call('traffic').catch(({ code }) => code));
      await node.stop();
      squatter.close();`);

    expect(await host.exited).toEqual({ code: 0, stdout: 'ACTOR_FAILED\n', stderr: '' });
  });

  test('just as the node stops does not come back', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    await engineOf(node).actors.network.client.worker.terminate();
    await node.stop();
    expect(engineOf(node).actors.network.client.worker.threadId).toBe(-1);
    await bindAndRelease(node.addr);
  });

  test.for(['idle', 'at work'])('is replaced if it is the detector, %s', async (moment, { sandbox }) => {
    const detector = new DetectorPool(() => undefined);
    sandbox.defer(() => detector.pool?.destroy());
    const silentForTheMean = async () => (await detector.assess(Float64Array.of(1000, 1000, 10)))[0];
    await silentForTheMean();

    const death = detector.pool.threads[0].terminate();
    if (moment === 'at work') expect(await silentForTheMean()).toBeCloseTo(Math.log10(2));
    await death;

    expect(await silentForTheMean()).toBeCloseTo(Math.log10(2));
    expect(detector.pool.threads).toHaveLength(1);
  });
});

test.for(['start', 'restart'])('an actor that dies while it is wired at a %s is restarted', async (at, { sandbox }) => {
  const seed = await sandbox.daemon({ id: 'seed' }).start();
  const earlier = at === 'restart' && (await sandbox.node({ id: 'a' }));
  const { attach } = ActorThread.prototype;
  let links = 0;
  vi.spyOn(ActorThread.prototype, 'attach').mockImplementation(function (port, to) {
    if (to === 'network' && ++links === 1) void this.worker.terminate();
    else attach.call(this, port, to);
  });
  sandbox.defer(() => vi.restoreAllMocks());

  if (earlier) await engineOf(earlier).actors.membership.client.worker.terminate();
  const node = earlier || (await sandbox.node({ id: 'a' }));
  await eventually(() => expect(links).toBe(2));
  await eventually(() => node.join([seed.addr]));
  await seed.sees('a');
});

test('a peer that stops while the membership actor restarts is dropped by every reader of the view', async ({
  sandbox,
}) => {
  const quorum = { voters: ['a'] };
  const a = await sandbox.node({ id: 'a', dataDir: `${sandbox.dir}/a`, quorum });
  const b = await sandbox.daemon({ id: 'b', seeds: [a.addr], quorum }).start();
  await hasRoster(a, ['a', 'b']);
  const reaped = once(a, 'reaped');

  b.process.signal('SIGSTOP');
  await engineOf(a).actors.membership.client.worker.terminate();
  await b.process.end('SIGKILL');

  expect(await reaped).toEqual([{ event: 'reaped', id: 'b' }]);
  await hasStatus(a, { missing: ['b'] });
  expect(a.pick('key', 2).map(({ id }) => id)).toEqual(['a']);
  await a.quorum.evict('b');
});

test('a flood of one class of traffic neither crowds out nor holds up a more urgent one', async ({ sandbox }) => {
  const received = [];
  const [writer, reader] = [new Channel(systemClock), new Channel(systemClock, ({ type }) => received.push(type))];
  const post = (body) => writer.post(body, 32_768, queueOf(body));
  const flood = Array.from({ length: 200 }, () => post({ type: 'gossipResponse' }));
  expect([flood.at(-1), post({ type: 'quorum' }), post({ type: 'ping' })]).toEqual([false, true, true]);

  const { port1, port2 } = new MessageChannel();
  sandbox.defer(() => port1.close());
  writer.attach(port1);
  reader.attach(port2);
  await eventually(() => expect(received.slice(0, 3)).toEqual(['ping', 'quorum', 'gossipResponse']));
});

test('restarts back off with jitter up to a cap, and afresh once the actor has run for a while', ({ sandbox }) => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  sandbox.defer(() => clock.mockRestore());
  const backoff = new RestartBackoff({ clock: systemClock, random: Math.random });
  const delaysMs = Array.from({ length: 12 }, () => {
    backoff.running();
    return backoff.failed();
  });
  for (const [index, aboutMs] of [0, 100, 200, 400, 800, 1600, 3200, 5000, 5000].entries())
    expect(Math.abs(delaysMs[index] - aboutMs)).toBeLessThanOrEqual(aboutMs / 4);
  expect(new Set(delaysMs).size).toBe(12);

  backoff.running();
  clock.mockReturnValue(10_000);
  expect([backoff.failed(), backoff.failingForMs]).toEqual([0, 0]);
});

test('a channel drops what piled up for a reader that died, and not what follows', async ({ sandbox }) => {
  const received = [];
  const [writer, reader] = [new Channel(systemClock), new Channel(systemClock, (item) => received.push(item))];
  writer.attach(new MessageChannel().port1);
  writer.post('stale');

  const { port1, port2 } = new MessageChannel();
  sandbox.defer(() => port1.close());
  writer.attach(port1);
  reader.attach(port2);
  writer.postLatest('state', 'latest');
  await eventually(() => expect(received).toEqual(['latest']));
});

test('a channel holds a bounded queue for a reader that is away, and keeps its order', async ({ sandbox }) => {
  const received = [];
  const [writer, reader] = [
    new Channel(systemClock, undefined, 10_000),
    new Channel(systemClock, (item) => received.push(item)),
  ];
  const accepted = Array.from({ length: 1000 }, (_, item) => item).filter((item) => writer.post(item, 744));
  for (const state of ['old', 'new']) writer.postLatest('state', state);
  expect(accepted).toHaveLength(11);

  const { port1, port2 } = new MessageChannel();
  sandbox.defer(() => port1.close());
  writer.attach(port1);
  reader.attach(port2);
  await eventually(() => expect(received).toEqual([...accepted, 'new']));
  expect(writer.post('more')).toBe(true);
});
