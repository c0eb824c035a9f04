import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mergeViews } from '../../dist/protocol/index.js';
import { mergeCordons } from '../../dist/protocol/membership/view/merge.js';
import { STATUSES, VERDICTS } from '../../dist/protocol/membership/view/record.js';
import { Table } from '../../dist/protocol/membership/view/table.js';

// Few values for each field, so that records often tie on all but one.
const report = fc.record({ by: fc.constantFrom(...'abcdefghijkl'), refused: fc.boolean() });
const record = fc
  .record({
    id: fc.constantFrom('n1', 'n2', 'n3'),
    addr: fc.constantFrom('a:1', 'b:1'),
    incarnation: fc.integer({ min: 1, max: 2 }),
    status: fc.constantFrom(...STATUSES),
    boot: fc.constantFrom(1, 1, 1, 2),
    ready: fc.constantFrom(true, true, true, false),
    tags: fc.constantFrom({}, {}, {}, { a: '1', b: '2' }, { b: '2', a: '1' }, { a: '1,b,2' }),
    reports: fc.array(report, { maxLength: 7 }),
    verdict: fc.constantFrom(...VERDICTS),
  })
  .map((r) => ({
    ...r,
    reports: r.status === 'ALIVE' ? [] : r.reports,
    verdict: r.status === 'DEAD' ? r.verdict : undefined,
  }));
const view = fc.array(record, { maxLength: 12 });
const cordon = fc.record({
  id: fc.constant('n1'),
  version: fc.integer({ min: 1, max: 2 }),
  cordoned: fc.boolean(),
  reason: fc.constantFrom('', 'disks'),
});

/** The items, and the same items again in another order with some delivered twice. */
const redelivered = (items) =>
  items.chain((sent) =>
    fc
      .subarray(sent)
      .chain((again) => fc.shuffledSubarray([...sent, ...again], { minLength: sent.length + again.length }))
      .map((delivered) => [sent, delivered]),
  );
const check = (...args) => fc.assert(fc.property(...args), { numRuns: 1000 });

describe('merging views', () => {
  test('is commutative', () => check(view, view, (a, b) => void expect(mergeViews(a, b)).toEqual(mergeViews(b, a))));

  test('is associative', () =>
    check(view, view, view, (a, b, c) => {
      expect(mergeViews(mergeViews(a, b), c)).toEqual(mergeViews(a, mergeViews(b, c)));
    }));

  test('is idempotent', () =>
    check(view, view, (a, b) => {
      const merged = mergeViews(a, b);
      expect(mergeViews(merged, b)).toEqual(merged);
      expect(mergeViews(merged, merged)).toEqual(merged);
    }));

  test('ends the same under any order and duplication of delivery', () =>
    check(redelivered(fc.array(view, { maxLength: 6 })), ([sent, delivered]) => {
      expect(delivered.reduce(mergeViews, [])).toEqual(sent.reduce(mergeViews, []));
    }));

  const n1 = { id: 'n1', addr: 'a:1', incarnation: 7 };
  const by = (...ids) => ids.map((id) => ({ by: id, refused: false }));

  test.each([
    ['a higher incarnation beats a graver status', { status: 'DEAD' }, { status: 'ALIVE', incarnation: 8 }],
    ['SUSPECT beats ALIVE', { status: 'ALIVE' }, { status: 'SUSPECT' }],
    ['DEAD beats SUSPECT', { status: 'SUSPECT' }, { status: 'DEAD' }],
    ['a goodbye beats a verdict', { status: 'DEAD', verdict: 'refused' }, { status: 'DEAD', verdict: 'left' }],
    [
      'reports on an old incarnation are dropped',
      { status: 'SUSPECT', reports: by('a') },
      { status: 'SUSPECT', incarnation: 8 },
    ],
  ])('%s', (_, loser, winner) => {
    expect(mergeViews([{ ...n1, ...loser }], [{ ...n1, ...winner }])).toEqual([{ ...n1, ...winner }]);
  });

  test('unites the reports on one suspicion', () => {
    const suspect = (...ids) => [{ ...n1, status: 'SUSPECT', reports: by(...ids) }];
    expect(mergeViews(suspect('c', 'a'), suspect('b', 'a'))).toEqual(suspect('a', 'b', 'c'));
  });

  test('sorts by id', () => {
    const [a, b] = ['a', 'b'].map((id) => ({ ...n1, id, status: 'ALIVE' }));
    expect(mergeViews([b], [a])).toEqual([a, b]);
  });
});

describe('a table', () => {
  const tableOf = (entries) => {
    const table = new Table('n1', 5, { recordChanged() {}, cordonChanged() {} });
    for (const entry of entries) 'addr' in entry ? table.merge(entry) : table.mergeCordon(entry);
    return table;
  };

  test('has the same digest and cordons however its contents arrived', () =>
    check(redelivered(fc.array(fc.oneof(record, cordon), { maxLength: 12 })), ([sent, delivered]) => {
      expect(tableOf(delivered).digest).toBe(tableOf(sent).digest);
      expect(tableOf(delivered).cordons()).toEqual(tableOf(sent).cordons());
    }));

  const alive = { id: 'n2', addr: 'a:1', incarnation: 1, status: 'ALIVE', boot: 1, ready: true, tags: {}, reports: [] };

  test.each([
    { addr: 'b:1' },
    { incarnation: 2 },
    { status: 'SUSPECT' },
    { boot: 2 },
    { ready: false },
    { tags: { a: '' } },
  ])('has another digest after %j', (change) =>
    expect(tableOf([{ ...alive, ...change }]).digest).not.toBe(tableOf([alive]).digest),
  );

  test('leaves the DEAD out of its digest', () => {
    expect(tableOf([alive, { ...alive, status: 'DEAD', verdict: 'silent' }]).digest).toBe(tableOf([]).digest);
  });
});

test('at equal versions a cordon beats its lifting', () => {
  const [set, lifted] = [true, false].map((cordoned) => ({ id: 'n1', version: 3, cordoned, reason: '' }));
  expect([mergeCordons(set, lifted), mergeCordons(lifted, set)]).toEqual([set, set]);
  expect(mergeCordons(set, { ...lifted, version: 4 }).cordoned).toBe(false);
});

test.for([
  ['text', 'x'.repeat(2 ** 24), 'The first view must be a list'],
  ['nothing', undefined, 'The first view must be a list'],
  ['a list of ids', ['n1'], '"[0]" must be an object'],
  ['an entry with no status', [{ id: 'n1', addr: 'a:1', incarnation: 1 }], '"[0].status" is missing'],
])('mergeViews refuses %s with a code', ([, view, says]) => {
  const refusal = { code: 'INVALID_ARGUMENT', message: expect.stringContaining(says) };
  expect(() => mergeViews(view, [])).toThrow(expect.objectContaining(refusal));
});
