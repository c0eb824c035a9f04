import { expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { MAX_ACCEPTED_LINKS, MAX_DIALLED_LINKS } from '../../dist/protocol/messaging/packets.js';
import { Router } from '../../dist/protocol/messaging/router.js';
import { SimWorker } from '../../dist/sim/worker.js';
import { draining, workCluster } from './work-cluster.js';

const echo = ({ delivery, answer }) => answer(delivery.request.body);

/** Runs until the last answer, and returns them all. */
function ask(
  cluster,
  { holder },
  request: object,
  { timeoutMs = 10_000, job = undefined, meanwhile = () => undefined } = {},
) {
  let answers: object[];
  holder.messages.request(
    { topic: 'echo', body: 'x', ...request },
    timeoutMs,
    (all) => {
      answers = all;
    },
    job,
  );
  cluster.timeUntil(() => meanwhile() || answers, '1m', 1);
  return answers;
}

function echoing(options) {
  const cluster = simulate({ seed: 1, steadyFor: '2s', ...options });
  for (const node of cluster.up) node.holder.messages.handle('echo', echo);
  return cluster.runFor(1);
}

const failuresIn = (answers) =>
  answers.flatMap(({ member, failure }) => (failure ? [[member, failure.code, failure.mayHaveRun]] : []));

test('a broadcast to over twice as many members as it has streams has every answer, and names those that are silent', () => {
  const nodes = 2 * MAX_DIALLED_LINKS + 8;
  const cluster = echoing({ nodes });
  const sender = cluster.node('n1');
  let mostStreams = 0;
  const meanwhile = () => {
    mostStreams = Math.max(
      mostStreams,
      [...sender.port.dialled.keys()].filter((key) => key.startsWith('messages')).length,
    );
  };
  const lost = ['n10', 'n260', 'n519'];
  for (const host of lost) cluster.powerOff(host);
  const answers = ask(cluster, sender, { isBroadcast: true }, { meanwhile });

  expect(new Set(answers.map(({ member }) => member)).size).toBe(nodes);
  expect(failuresIn(answers).sort()).toEqual(lost.map((id) => [id, 'MEMBER_UNREACHABLE', false]));
  expect(mostStreams).toBe(MAX_DIALLED_LINKS);
}, 600_000);

test('a member gets its turn although every stream is kept busy', () => {
  const cluster = echoing({ nodes: MAX_DIALLED_LINKS + 2 });
  const [sender, last, ...busy] = cluster.up;
  const keepAsking = (member: string) =>
    sender.holder.messages.request({ topic: 'slow', member, body: '' }, 10_000, ([{ failure }]) => {
      expect(failure).toBeUndefined();
      keepAsking(member);
    });
  for (const { id, holder } of busy) {
    holder.messages.handle('slow', (call) => cluster.clock.after(400, () => echo(call)));
    for (const afterMs of [1, 200]) cluster.clock.after(afterMs, () => keepAsking(id));
  }
  expect(ask(cluster.runFor(500), sender, { member: last.id })).toMatchObject([{ body: 'x' }]);
});

test('past the limit on callers, the quietest is told bye, and a stranger is hung up on', () => {
  const router = new Router({ cluster: 'forge', id: 'n1', boot: 1 }, new Map(), Math.random, 0);
  const hello = (connection: number, to = 'n1') => {
    const message = { cluster: 'forge', from: `m${connection}`, to, body: { frame: [{ type: 'hello' }] } };
    const inputs = [{ type: 'received', route: { connection }, message }, { type: 'flush' }];
    const effects = inputs.flatMap((input) => router.step(input, connection)).filter(({ route }) => route);
    return effects.map(({ type, route, message }) => `${message?.body.frame[0].type ?? type} ${route.connection}`);
  };
  for (let connection = 1; connection <= MAX_ACCEPTED_LINKS; connection++)
    expect(hello(connection)).toEqual([`hello ${connection}`]);
  expect([hello(2000), hello(2001, 'n2')]).toEqual([['bye 1', 'hello 2000'], ['close 2001']]);
});

test('a member that is paused may have run only what was sent on an open stream', () => {
  const cluster = echoing({ nodes: 3 });
  ask(cluster, cluster.node('n1'), { member: 'n2' });
  cluster.pause('n2').pause('n3');
  expect(failuresIn(ask(cluster, cluster.node('n1'), { isBroadcast: true }, { timeoutMs: 500 })).sort()).toEqual([
    ['n2', 'TIMEOUT', true],
    ['n3', 'TIMEOUT', false],
  ]);
});

test('a request to a member whose host is lost ends when that is DEAD, long before its timeout', () => {
  const cluster = echoing({ nodes: 5 });
  cluster.node('n2').holder.messages.handle('slow', () => cluster.clock.after(100, () => cluster.powerOff('n2')));
  expect(ask(cluster, cluster.node('n1'), { member: 'n2', topic: 'slow' }, { timeoutMs: 3_600_000 })).toMatchObject([
    { failure: { code: 'MEMBER_DEAD', mayHaveRun: true } },
  ]);
});

test('a host that vanishes before it has said hello is asked again once it is back', () => {
  const cluster = echoing({ nodes: 3 }).pause('n2');
  cluster.clock.after(100, () => cluster.powerOff('n2').start('n2').node('n2').holder.messages.handle('echo', echo));
  expect(ask(cluster, cluster.node('n1'), { member: 'n2' })).toMatchObject([{ body: 'x' }]);
});

test('a broadcast that is made as its node starts waits for the view', () => {
  const cluster = echoing({ nodes: 4 }).start('late');
  expect(ask(cluster, cluster.node('late'), { isBroadcast: true })).toHaveLength(5);
});

test('an idle stream of messages is closed after a minute', () => {
  const cluster = echoing({ nodes: 2 });
  const streams = () => [...cluster.node('n1').port.dialled.keys()].filter((key) => key.startsWith('messages')).length;
  ask(cluster, cluster.node('n1'), { member: 'n2' });
  expect([cluster.runFor('50s') && streams(), cluster.runFor('15s') && streams()]).toEqual([1, 0]);
});

test('a hung worker is passed over while it owes an answer, even one that is no longer wanted', () => {
  const cluster = echoing({ nodes: 2 });
  const workers = [0, 1].map(() => new SimWorker(cluster, 'n2'));
  for (const { holder } of workers) holder.messages.handle('shared', echo);
  cluster.runFor(10);
  workers[0].process.pause();
  let answered = 0;
  for (let sent = 0; sent < 100; sent++) {
    cluster
      .node('n1')
      .holder.messages.request(
        { topic: 'shared', member: 'n2', body: '' },
        10,
        ([{ failure }]) => failure || answered++,
      );
    cluster.runFor(20);
  }
  expect(answered).toBe(99);
});

test('a daemon that stops gives every request that it has let in its time, and holds the rest for the next', () => {
  const cluster = echoing({ nodes: 2 });
  const [caller, worker] = [0, 1].map(() => new SimWorker(cluster, 'n2'));
  const outcomes = new Set();
  const send = ({ holder }, member, topic, done) => holder.messages.request({ topic, member, body: 'x' }, 20_000, done);
  const note = ([{ failure }]) => outcomes.add(failure?.mayHaveRun ? failure.code : 'fine');
  cluster.node('n1').holder.messages.handle('slow', (call) => cluster.clock.after(1900, () => echo(call)));
  worker.holder.messages.handle('stuck', () => undefined);
  worker.holder.messages.handle('nested', (call) =>
    cluster.clock.after(50, () => send(worker, 'n1', 'echo', () => echo(call))),
  );
  send(cluster.runFor(10).node('n1'), 'n2', 'stuck', () => undefined);
  for (let step = 0; step < 300; step++) {
    if (step === 50) cluster.stop('n2');
    if (step === 280) cluster.start('n2');
    send(worker, 'n1', 'slow', note);
    send(caller, 'n2', 'nested', note);
    cluster.runFor(20);
  }
  cluster.runFor('25s');
  expect([...outcomes]).toEqual(['fine']);
});

test('a daemon that stops keeps its socket open until a busy worker has read its bye, but not for long', () => {
  const stopTakesMs = (pauseMs: number) => {
    const cluster = echoing({ nodes: 2 });
    const { process } = new SimWorker(cluster, 'n2');
    cluster.runFor(10).clock.after(pauseMs, () => process.resume());
    process.pause();
    return cluster.stop('n2').timeUntil(() => !cluster.node('n2').isUp, '10s');
  };
  expect([0, 300, 5000].map((pauseMs) => Math.floor(stopTakesMs(pauseMs) / 100))).toEqual([0, 3, 5]);
});

test('one caller’s large answers cost another none of its small ones', () => {
  const cluster = echoing({ nodes: 2 });
  const [n1] = cluster.up;
  const large = 'x'.repeat(2 ** 20);
  const codes = new Set();
  const workers = [0, 1].map(() => new SimWorker(cluster, 'n2'));
  for (const { holder } of workers) holder.messages.handle('large', ({ answer }) => answer(large));
  cluster.setLinkProfile({ delayMs: 5 }).runFor(10);
  for (let sent = 0; sent < 150; sent++)
    n1.holder.messages.request({ topic: 'large', member: 'n2', body: '' }, 60_000, ([{ failure }]) =>
      codes.add(failure?.code),
    );
  expect(ask(cluster.runFor(300), n1, { member: 'n2' }, { timeoutMs: 60_000 })).toMatchObject([{ body: 'x' }]);
  expect([...codes]).toEqual([undefined, 'LIMIT_EXCEEDED']);
});

function shardOn(host: string, handler) {
  const cluster = workCluster();
  const spec = { kind: 'shards', name: 'rooms', count: 1, hasHandler: true };
  const owner = cluster.add(host, { ...spec, weight: 1 }, draining(0));
  const router = cluster.add('m2', { ...spec, weight: 0 });
  cluster.node(host).holder.messages.ofGroups.set(owner.id, handler);
  const request = (options = {}) =>
    ask(cluster.runFor(100), cluster.node('m2'), { shard: 0 }, { job: router.id, ...options });
  return { cluster, owner, request, spec };
}

test('a handler that outlasts its lease fails its request, and gives no answer', () => {
  const { cluster, request } = shardOn('m1', ({ answer }) => {
    cluster.cut({ from: ['m1'], to: ['n1', 'n2', 'n3', 'm3'] }).cut({ from: ['m2'], to: ['n1', 'n2', 'n3'] });
    cluster.clock.after(8000, () => answer('late'));
  });
  expect(request()).toMatchObject([{ failure: { code: 'LEASE_LOST', mayHaveRun: true } }]);
});

test('a handler that never ends holds its shard’s signal for half the time to drain, and the shard for all of it', () => {
  const { cluster, owner, request } = shardOn('m1', () => owner.stop());
  cluster.runFor(100);
  const [run] = cluster.runs;
  const answers = request({
    timeoutMs: 30_000,
    meanwhile: () => void (run.isSettled || Object.assign(run, { workedUntilMs: cluster.clock.nowMs })),
  });
  expect(answers).toMatchObject([{ failure: { code: 'LEASE_LOST', mayHaveRun: true } }]);
  expect(cluster.clock.nowMs - run.workedUntilMs).toBeCloseTo(5000, -2);
});

test('a request that is made after its owner has crashed waits for the next', () => {
  const { cluster, request, spec } = shardOn('m1', expect.unreachable);
  cluster.runFor(100);
  cluster.node('m3').holder.messages.ofGroups.set(cluster.add('m3', { ...spec, weight: 1 }).id, echo);
  cluster.kill('m1');
  expect(request()).toMatchObject([{ body: 'x' }]);
});
