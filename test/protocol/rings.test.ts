import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Table } from '../../dist/protocol/membership/view/table.js';

function tableOf(selfId, ids, suspects = []) {
  const table = new Table(selfId, 5, { recordChanged() {}, cordonChanged() {} });
  for (const id of ids) {
    const state = suspects.includes(id)
      ? { status: 'SUSPECT', reports: [{ by: 'x' }] }
      : { status: 'ALIVE', reports: [] };
    table.merge({ id, addr: 'a:1', incarnation: 1, boot: 1, ready: true, tags: {}, ...state });
  }
  return table;
}

const idsOf = (records) => records.map(({ id }) => id);
const clusters = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 40, size: 'max' });

test('every member has five distinct watchers, or everyone else', () => {
  fc.assert(
    fc.property(clusters, (ids) => {
      const table = tableOf(ids[0], ids);
      for (const id of ids)
        expect(new Set(idsOf(table.watchersOf(id)).filter((other) => other !== id)).size).toBe(
          Math.min(5, ids.length - 1),
        );
    }),
  );
});

test('a node watches exactly those whose watcher it is, in whatever order it learnt of them', () => {
  fc.assert(
    fc.property(clusters, fc.nat(3), ([self, ...others], suspectCount) => {
      const suspects = others.slice(0, suspectCount);
      const elsewhere = tableOf(self, [...others.toReversed(), self], suspects);
      const expected = others.filter((id) => idsOf(elsewhere.watchersOf(id)).includes(self));
      expect(idsOf(tableOf(self, [self, ...others], suspects).subjects()).sort()).toEqual(expected.sort());
    }),
  );
});

test('in a mass failure, a watcher with room takes a subject that only another ring shows it', () => {
  const ids = Array.from({ length: 128 }, (_, n) => `n${n}`);
  const table = tableOf('n0', ids, ids.slice(24));
  const expected = ids.filter((id) => idsOf(table.watchersOf(id)).includes('n0'));
  expect(idsOf(table.subjects()).sort()).toEqual(expected.sort());
});

test('a suspect keeps its watchers, and watches nobody', () => {
  const ids = Array.from({ length: 20 }, (_, n) => `n${n}`);
  const [before, after] = [tableOf('n0', ids), tableOf('n0', ids, ['n7'])];
  expect(idsOf(after.watchersOf('n7'))).toEqual(idsOf(before.watchersOf('n7')));
  expect(ids.flatMap((id) => idsOf(after.watchersOf(id)))).not.toContain('n7');
});
