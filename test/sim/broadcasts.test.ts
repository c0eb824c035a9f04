import { expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { SimWorker } from '../../dist/sim/worker.js';

test('a broadcast that times out keeps its answers, although its node is slow to name the rest', () => {
  const cluster = simulate({ nodes: 3, seed: 1, steadyFor: '2s' });
  const worker = new SimWorker(cluster, 'n1');
  cluster.node('n2').holder.messages.handle('ask', ({ answer }) => answer('here'));
  cluster.node('n3').holder.messages.handle('ask', () => undefined);
  let answers = [];
  cluster.runFor(100);
  worker.holder.messages.request({ topic: 'ask', body: '', isBroadcast: true }, 1000, (all) => {
    answers = all;
  });
  cluster.runFor(900).pause('n1').runFor(1000).resume('n1').runFor(100);
  expect(answers.map(({ member, body, failure }) => [member, body ?? failure.code]).sort()).toEqual([
    ['n1', 'NO_HANDLER'],
    ['n2', 'here'],
    ['n3', 'TIMEOUT'],
  ]);
});

test('a broadcast reaches a handler whose word was waiting while the node stood still', () => {
  const cluster = simulate({ nodes: 1, seed: 1, steadyFor: '2s' });
  const [asker, other] = [1, 2].map(() => new SimWorker(cluster, 'n1').holder.messages);
  let answers = [];
  cluster.runFor(100);
  asker.request({ topic: 'ask', body: '', isBroadcast: true }, 1000, (all) => {
    answers = all;
  });
  cluster.runFor(0.5).pause('n1');
  other.handle('ask', ({ answer }) => answer('here'));
  cluster.runFor(50).resume('n1').runFor(50);
  expect(answers).toMatchObject([{ body: 'here' }]);
});
