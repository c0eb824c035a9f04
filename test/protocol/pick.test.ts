import { expect, test } from 'vitest';
import { Picker } from '../../dist/protocol/membership/view/pick.js';

const member = (id, fields = {}) => ({
  id,
  addr: 'a:1',
  status: 'ALIVE',
  incarnation: 1,
  ready: true,
  cordoned: false,
  tags: {},
  ...fields,
});
const ids = Array.from({ length: 10 }, (_, n) => `n${n}`);
const keys = Array.from({ length: 10_000 }, (_, n) => `key-${n}`);

function pickerOf(members) {
  const picker = new Picker();
  for (const each of members) picker.update(each);
  return (key, count = 1, tags = {}) => picker.pick(key, count, tags).map(({ id }) => id);
}

const pick = pickerOf(ids.map((id) => member(id)));

test('keys spread evenly', () => {
  for (const id of ids) expect(keys.filter((key) => pick(key)[0] === id).length).toBeCloseTo(1000, -2.3);
});

test('the order in which members were learnt makes no difference, and asking for more only extends the list', () => {
  const reversed = pickerOf(ids.toReversed().map((id) => member(id)));
  for (const key of keys.slice(0, 500)) expect(reversed(key, 3)).toEqual(pick(key, 99).slice(0, 3));
  expect(pick('key', 99).sort()).toEqual(ids);
});

test.each([{ cordoned: true }, { ready: false }, { status: 'DEAD' }])(
  'a member with %j is skipped, and only its keys move',
  (fields) => {
    const without = pickerOf([...ids.map((id) => member(id)), member('n3', fields)]);
    for (const key of keys.slice(0, 1000))
      expect(without(key, 2)).toEqual(
        pick(key, 3)
          .filter((id) => id !== 'n3')
          .slice(0, 2),
      );
  },
);

test('a suspect keeps its keys', () => {
  expect(pickerOf([member('n1', { status: 'SUSPECT' })])('key')).toEqual(['n1']);
});

test('a tag filter needs every tag to match', () => {
  const tagged = pickerOf([
    member('a', { tags: { role: 'db', zone: 'x' } }),
    member('b', { tags: { role: 'db' } }),
    member('c'),
  ]);
  expect([
    tagged('key', 3, { role: 'db' }).sort(),
    tagged('key', 3, { role: 'db', zone: 'x' }),
    tagged('key', 3, { role: '' }),
  ]).toEqual([['a', 'b'], ['a'], []]);
});

test('the owners are part of the format, since nodes of different versions must agree', () => {
  expect(['a', 'b', 'c', 'd'].map((key) => pick(key)[0])).toMatchInlineSnapshot(`
    [
      "n3",
      "n0",
      "n6",
      "n4",
    ]
  `);
});
