import { expect, test } from 'vitest';
import { Handovers } from '../../dist/api/http/handovers.js';
import { LeaseTable } from '../../dist/protocol/leases/lease-table.js';

/** A leader's table, and a dashboard's node that follows it. */
function stage() {
  const table = new LeaseTable();
  const [told, reads] = [[], []];
  const infoOf = (grant) => grant && { ...grant, kind: grant.traits?.kind, sinceMs: grant.atMs };
  const handovers = new Handovers(
    async (name) => reads.push(name) && { held: infoOf(table.grants.get(name)), past: table.history.of(name) },
    ({ id, from, to, reason }, atMs) => told.push([atMs, id, from, to, reason]),
  );
  let token = 0;
  return {
    told,
    reads,
    table,
    grant: (name, holder, atMs, kind) =>
      table.apply({ type: 'grant', name, holder, atMs, token: ++token, traits: { kind } }),
    end: (name, atMs, reason = 'released') =>
      table.apply({ type: 'release', name, atMs, reason, token: table.grants.get(name).token }),
    look: (atMs) => handovers.follow([...table.grants.values()].map(infoOf), atMs),
  };
}

test('a job’s moves are told once each, at their true times, although nobody was looking', async () => {
  const { told, reads, grant, end, look } = stage();
  grant('billing', 'n1', 0, 'singleton');
  end('billing', 5000, 'expired');
  grant('billing', 'n2', 5001, 'singleton');
  for (const atMs of [60_000, 61_000, 62_000]) await look(atMs);
  expect(reads).toHaveLength(1);
  end('billing', 62_500);
  await look(63_000);
  expect(told).toEqual([
    [5001, 'billing', 'n1', 'n2', 'expired'],
    [62_500, 'billing', 'n2', undefined, 'released'],
  ]);
});

test('a release that is not yet in the history still comes after the holders that are', async () => {
  const { told, table, grant, end, look } = stage();
  grant('billing', 'n1', 0, 'singleton');
  end('billing', 1000);
  grant('billing', 'n2', 1000, 'singleton');
  await look(2000);
  table.grants.delete('billing');
  await look(3000);
  expect(told.slice(1)).toEqual([[2000, 'billing', 'n2', undefined, undefined]]);
});

test('thousands of short locks leave no trace, cost no question, and hide no long lease’s move', async () => {
  const { told, reads, grant, end, look } = stage();
  grant('backup', 'n1', 0);
  for (let atMs = 0; atMs <= 20_000; atMs += 1000) {
    if (atMs === 15_000) {
      end('backup', atMs);
      grant('backup', 'n2', atMs);
    }
    for (let lock = 0; lock < 500; lock++) {
      if (atMs > 0) end(`lock${lock}`, atMs);
      grant(`lock${lock}`, `n${atMs}`, atMs);
    }
    await look(atMs);
  }
  expect(told).toEqual([[15_000, 'backup', 'n1', 'n2', undefined]]);
  expect(reads).toEqual(['backup', 'backup']);
});

test('when thousands of long leases end at once, each is told, and the leader is asked a hundred at a time', async () => {
  const { told, reads, grant, end, look } = stage();
  const names = Array.from({ length: 2000 }, (_, index) => `l${index}`);
  for (const name of names) grant(name, 'n1', 0);
  for (const atMs of [0, 10_000]) await look(atMs);
  for (const name of names) end(name, 10_500, 'expired');
  for (let round = 1; round <= 20; round++) {
    reads.length = 0;
    await look(10_000 + round * 1000);
    expect(reads).toHaveLength(100);
  }
  expect(told.map(([, id]) => id)).toEqual(names);
});
