import { expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { Disk } from '../../dist/sim/disk.js';

const cordon = { type: 'cordon', id: 'n2', reason: 'new disks' };
const listed = (cluster, id) => cluster.up.map((node) => node.members().find((member) => member.id === id));
const everywhere = (cluster, member) => cluster.up.map(() => member);

test('a cordon reaches everyone, and outlives a refutation and a restart with no disk', () => {
  const cluster = simulate({ nodes: 5, seed: 1 });
  cluster.node('n1').ask(cordon);
  cluster.runFor('100ms').pause('n2').runFor('3s').resume('n2').runFor('1s').kill('n2').runFor('1s');
  cluster.start('n2', { disk: new Disk() }).runFor('1s');
  expect(listed(cluster, 'n2')).toMatchObject(
    everywhere(cluster, { status: 'ALIVE', cordoned: true, cordonReason: 'new disks' }),
  );

  cluster.node('n4').ask({ type: 'uncordon', id: 'n2' });
  expect(listed(cluster.runFor('100ms'), 'n2')).toMatchObject(everywhere(cluster, { cordoned: false }));
});

test('a cordoned member goes down as planned, is never reaped, and is shown to late joiners', () => {
  const cluster = simulate({ nodes: 4, seed: 1, settings: { reapAfterMs: 10_000 } });
  cluster.node('n1').ask(cordon);
  cluster.runFor('100ms').record().powerOff('n2').runFor('1m').start('n5').runFor('1m');
  expect(new Set(cluster.changes({ by: 'n1', of: 'n2' }).map(({ planned }) => planned))).toEqual(new Set([true]));
  expect(listed(cluster, 'n2')).toMatchObject(everywhere(cluster, { status: 'DEAD', cordoned: true }));

  cluster.node('n5').ask({ type: 'uncordon', id: 'n2' });
  expect(cluster.runFor('15s').allHold('n2', undefined)).toBe(true);
  expect(cluster.up.flatMap(({ spec }) => spec.disk.state.cordons.filter(({ cordoned }) => cordoned))).toEqual([]);
});

test('a DEAD member can be cordoned', () => {
  const cluster = simulate({ nodes: 4, seed: 1 }).kill('n2').runFor('1s');
  cluster.node('n3').ask(cordon);
  expect(listed(cluster.runFor('1s').start('n2').runFor('1s'), 'n2')).toMatchObject(
    everywhere(cluster, { cordoned: true }),
  );
});

test('forgetting drops a DEAD member and its cordon everywhere, even on a node that was cut off', () => {
  const cluster = simulate({ nodes: 5, seed: 1 });
  cluster.node('n1').ask(cordon);
  cluster.runFor('1s').kill('n2').runFor('1s').isolate('n5').node('n1').ask({ type: 'forgetMember', id: 'n2' });
  cluster.runFor('3s').heal().runFor('5s');
  expect(listed(cluster, 'n2')).toEqual(everywhere(cluster, undefined));
  expect(listed(cluster.start('n2').runFor('1s'), 'n2')).toMatchObject(
    everywhere(cluster, { status: 'ALIVE', cordoned: false }),
  );
});

test.each([
  ['UNKNOWN_MEMBER', { type: 'cordon', id: 'n9', reason: '' }],
  ['UNKNOWN_MEMBER', { type: 'uncordon', id: 'n9' }],
  ['UNKNOWN_MEMBER', { type: 'forgetMember', id: 'n9' }],
  ['MEMBER_NOT_DEAD', { type: 'forgetMember', id: 'n2' }],
  ['INVALID_ARGUMENT', { type: 'cordon', id: 'n2', reason: 'x'.repeat(257) }],
  ['INVALID_ARGUMENT', { type: 'setTags', tags: { broken: '\ud800' } }],
])('%s changes nothing: %j', (code, command) => {
  const cluster = simulate({ nodes: 3, seed: 1, steadyFor: '1s' });
  expect(cluster.node('n1').ask(command).outcome.failure.code).toBe(code);
  expect(cluster.runFor('1s').sightings).toEqual([]);
});

test('cordoning again without a reason keeps the reason', () => {
  const cluster = simulate({ nodes: 3, seed: 1, steadyFor: '1s' });
  for (const command of [cordon, { type: 'cordon', id: 'n2' }]) cluster.node('n1').ask(command);
  expect(listed(cluster.runFor('1s'), 'n2')).toMatchObject(everywhere(cluster, { cordonReason: 'new disks' }));
});

test('an old disk neither brings back a cordon that was lifted, nor lifts a later one', () => {
  const cluster = simulate({ nodes: 4, seed: 1, settings: { reapAfterMs: 5000 } });
  cluster.node('n1').ask(cordon);
  cluster.runFor('1s').stop('n2').runFor('1s').node('n1').ask({ type: 'uncordon', id: 'n2' });
  expect(cluster.runFor('1s').stop('n3').runFor('20s').allHold('n2', undefined)).toBe(true);
  expect(listed(cluster.start('n2').runFor('3s'), 'n2')).toMatchObject(everywhere(cluster, { cordoned: false }));

  cluster.node('n1').ask(cordon);
  expect(listed(cluster.runFor('1s').start('n3').runFor('3s'), 'n2')).toMatchObject(
    everywhere(cluster, { cordoned: true }),
  );
});

test('only so many lifted cordons are kept', () => {
  const cluster = simulate({ nodes: 2, seed: 1, steadyFor: '1s' });
  const { addr, boot } = cluster.node('n2');
  const tell = (cordons) =>
    cluster
      .node('n1')
      .port.endpoint.receive(
        { cluster: 'forge', from: 'n2', boot, to: 'n1', body: { type: 'updates', view: [], cordons } },
        { via: 'datagram', addr },
      );
  for (let n = 0; n < 1200; n++) {
    for (const cordoned of [true, false]) tell([{ id: `gone${n}`, version: cordoned ? 1 : 2, cordoned, reason: '' }]);
  }
  expect(cluster.node('n1').membership.table.cordons()).toHaveLength(1024);
});

test('a member that is still down for maintenance is listed after the whole cluster restarts', () => {
  const cluster = simulate({ nodes: 3, seed: 1 });
  cluster.node('n1').ask(cordon);
  for (const { host } of cluster.runFor('1s').up) cluster.powerOff(host);
  cluster.start('n1').start('n3').runFor('5s');
  expect(listed(cluster, 'n2')).toMatchObject(everywhere(cluster, { status: 'DEAD', cordonReason: 'new disks' }));
  expect(cluster.start('n2').runFor('2s').isWhole()).toBe(true);
});

test('a node that misses a forget by a moment still hears of it', () => {
  const cluster = simulate({ nodes: 5, seed: 1 }).kill('n2').runFor('1s').isolate('n3');
  cluster.node('n1').ask({ type: 'forgetMember', id: 'n2' });
  expect(listed(cluster.runFor('200ms').heal().runFor('10s'), 'n2')).toEqual(everywhere(cluster, undefined));
});
