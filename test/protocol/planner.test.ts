import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shardOf } from '../../dist/protocol/shards/operations.js';
import { plan } from '../../dist/protocol/shards/planner.js';

const range = (from: number, length: number) => Array.from({ length }, (_, at) => from + at);

/** Seats 1, 2 and so on, which have these many shards. */
function seatsOf(loads: number[], changes: object[] = []) {
  let next = 0;
  return loads.map((load, at) => {
    next += load;
    return { seat: at + 1, weight: 1, state: 'active', shards: range(next - load, load), ...changes[at] };
  });
}

const sizes = (pairs) => Object.fromEntries(pairs.map(([{ seat }, shards]) => [seat, shards.length]));

/** Carries plans out until none is left, and returns how many shards were taken from an owner. */
function settle(seats, orphans: number[], maxMoving: number) {
  let moves = 0;
  for (let round = 0; round < 1000; round++) {
    const { grants, yields } = plan({ seats, orphans, moving: 0, maxMoving });
    if (grants.length + yields.length === 0) return moves;
    for (const [seat, shards] of grants) seat.shards.push(...shards);
    for (const [seat, shards] of yields) seat.shards = seat.shards.filter((shard) => !shards.includes(shard));
    orphans = yields.flatMap(([, shards]) => shards);
    moves += orphans.length;
  }
  throw new Error('It never settles');
}

test('any group settles within one shard of each share, with each shard owned once, and none moved that could stay', () => {
  const member = fc.record({ load: fc.nat(40), weight: fc.constantFrom(0.001, 0.1, 0.3, 1, 1, 1, 2, 1000) });
  fc.assert(
    fc.property(
      fc.array(member, { minLength: 1 }),
      fc.nat(60),
      fc.integer({ min: 1, max: 70 }),
      (members, free, cap) => {
        const seats = seatsOf(
          members.map(({ load }) => load),
          members.map(({ weight }) => ({ weight })),
        );
        const owned = members.reduce((sum, { load }) => sum + load, 0);
        const weights = members.reduce((sum, { weight }) => sum + weight, 0);
        const moves = settle(seats, range(owned, free), cap);

        expect(seats.flatMap(({ shards }) => shards).sort((a, b) => a - b)).toEqual(range(0, owned + free));
        for (const { shards, weight } of seats)
          expect(Math.abs(shards.length - ((owned + free) * weight) / weights)).toBeLessThan(1);
        expect(moves).toBe(
          seats.reduce((sum, { shards }, at) => sum + Math.max(0, members[at].load - shards.length), 0),
        );
      },
    ),
  );
});

test('when one of equal owners goes, no other gives up a shard', () => {
  fc.assert(
    fc.property(fc.integer({ min: 2, max: 30 }), fc.integer({ min: 1, max: 300 }), fc.nat(), (size, count, pick) => {
      const seats = seatsOf(Array(size).fill(0));
      settle(seats, range(0, count), 64);
      const [lost] = seats.splice(pick % size, 1);
      expect(settle(seats, lost.shards, 64)).toBe(0);
    }),
  );
});

test.for([
  ['a newcomer waits for the balance', [8, 8, 0], [], 0, 0, {}, {}],
  ['moves for balance are capped', [9, 9, 0], [], 0, 4, {}, { 2: 3, 1: 1 }],
  ['orphans go to the youngest first', [2, 0, 0], [], 4, 0, { 3: 2, 2: 2 }, {}],
  [
    'a silent seat gets nothing and loses nothing',
    [9, 0, 1],
    [{ state: 'silent' }, { state: 'silent' }],
    3,
    64,
    { 3: 3 },
    {},
  ],
  ['a cordoned seat yields all, whatever the cap', [6, 6], [{ state: 'cordoned' }], 0, 0, {}, { 1: 6 }],
  [
    'a cordoned seat keeps what nobody could take',
    [6, 6],
    [{ state: 'cordoned' }, { state: 'leaving' }],
    0,
    64,
    {},
    {},
  ],
  ['a group of one stays where it is', [1, 0], [{}, { weight: 1000 }], 0, 64, {}, {}],
])('%s', ([, loads, changes, free, maxMoving, granted, yielded]) => {
  const { grants, yields } = plan({ seats: seatsOf(loads, changes), orphans: range(100, free), moving: 0, maxMoving });
  expect([sizes(grants), sizes(yields)]).toEqual([granted, yielded]);
});

test('keys spread evenly, and keep their shards in every version', () => {
  const loads = Array(64).fill(0);
  for (let user = 0; user < 64_000; user++) loads[shardOf(`user-${user}`, 64)]++;
  expect(Math.min(...loads)).toBeGreaterThan(880);
  expect(Math.max(...loads)).toBeLessThan(1120);
  expect(['', 'lobby', 'Zoë 🙂'].map((key) => shardOf(key, 16_384))).toEqual([15371, 16244, 2908]);
});
