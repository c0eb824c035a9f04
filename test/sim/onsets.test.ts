import { expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { History } from '../../dist/protocol/diagnostics/history.js';

const seen = (cluster, by, id) =>
  cluster
    .node(by)
    .members()
    .find((member) => member.id === id);
const about = (ms) => expect.toSatisfy((value) => Math.abs(value - ms) < 1000);
const cordon = (cluster, id, type = 'cordon') => {
  cluster.node('n1').ask({ type, id });
  return cluster.runFor('1s');
};

test('a crash, a silence and a clean stop each say why, and for how long', () => {
  const cluster = simulate({ nodes: 7, seed: 1 }).kill('n5').stop('n6').powerOff('n7').runFor('3s');
  expect(seen(cluster, 'n1', 'n7')).toMatchObject({ status: 'SUSPECT', cause: 'silent' });
  const untilDeadMs = cluster.timeUntil(() => cluster.allHold('n7', 'DEAD'), '1m');
  cluster.runFor('1m');
  expect(['n5', 'n6', 'n7'].map((id) => seen(cluster, 'n1', id))).toMatchObject([
    { cause: 'refused', planned: false, statusForMs: about(63_000 + untilDeadMs) },
    { cause: 'left', planned: true, statusForMs: about(63_000 + untilDeadMs) },
    { cause: 'silent', planned: false, statusForMs: about(60_000) },
  ]);
  cluster.start('n5').runFor('10s');
  expect(seen(cluster, 'n1', 'n5')).toMatchObject({ cause: null, planned: false, statusForMs: about(10_000) });
});

test('a node that restarts a minute after a crash dates it truly, and takes only later members for new', () => {
  const cluster = simulate({ nodes: 4, seed: 1 }).kill('n4').runFor('1m');
  cluster.kill('n2').record().start('n2').runFor('2s').start('n5').runFor('5s');
  expect(['n1', 'n2', 'n4', 'n5'].map((id) => seen(cluster, 'n2', id).statusForMs)).toEqual([
    null,
    about(7000),
    about(67_000),
    about(5000),
  ]);
  const discovered = cluster.changes({ by: 'n2' }).filter((change) => change.discovered);
  expect(discovered.map(({ id }) => id).sort()).toEqual(['n1', 'n3', 'n4']);
});

test.for(['kill', 'powerOff'])('a cordon after %s keeps the member, but does not make that planned', (fault) => {
  const cluster = simulate({ nodes: 4, seed: 1, settings: { reapAfterMs: 30_000 } });
  cluster[fault]('n4').timeUntil(() => cluster.allHold('n4', 'SUSPECT', 'DEAD'), '1m');
  cordon(cluster, 'n4').runFor('2m');
  expect(seen(cluster, 'n2', 'n4')).toMatchObject({ status: 'DEAD', cordoned: true, planned: false });
  // Readiness and eviction go by the event.
  expect(cluster.changes({ by: 'n2', of: 'n4' }).at(-1).planned).toBe(true);

  cluster.start('n4').runFor('5s');
  const history = new History();
  for (const change of cluster.changes({ by: 'n2', of: 'n4' })) history.add(change, 0);
  expect(history.of('n4', 0).flapsLastHour).toBe(1);
});

test('going down under a cordon is planned, and a node that saw neither does not guess', () => {
  const cluster = cordon(simulate({ nodes: 4, seed: 1 }), 'n4');
  cluster.powerOff('n4').runFor('20s').start('n5').runFor('5s');
  expect(seen(cluster, 'n2', 'n4')).toMatchObject({ cause: 'silent', planned: true });
  expect(seen(cluster, 'n5', 'n4')).toMatchObject({ cause: 'silent', planned: null, cordoned: true });
});

test('a death is never dated to the lifting of its cordon', () => {
  const cluster = cordon(simulate({ nodes: 4, seed: 1 }), 'n4');
  cordon(cluster.kill('n4').runFor('1m'), 'n4', 'uncordon').start('n5').runFor('5s');
  expect(seen(cluster, 'n2', 'n4').statusForMs).toEqual(about(66_000));
  expect(seen(cluster, 'n5', 'n4')).toMatchObject({ status: 'DEAD', statusForMs: null });
});

test('nor to a restart of the whole cluster', () => {
  const cluster = cordon(simulate({ nodes: 3, seed: 1 }), 'n3');
  cluster.kill('n3').runFor('1m').kill('n1').kill('n2').start('n1').start('n2').runFor('10s');
  for (const by of ['n1', 'n2']) expect(seen(cluster, by, 'n3')).toMatchObject({ status: 'DEAD', statusForMs: null });
});
