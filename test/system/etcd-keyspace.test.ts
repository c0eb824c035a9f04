// What the back end takes for granted of etcd.

import { beforeAll, describe, expect } from 'vitest';
import { leaseIdOf } from '../../dist/actors/quorum/etcd/layout.js';
import { eventually } from '../support/eventually.js';
import { hasProblem, hasRoster, LONG, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import { base64, etcdIn, keyspaceOf, relayTo } from './etcd-fixtures.js';

const etcd = etcdIn(sharedSandbox());
const call = (path: string, body: object) => etcd.members[0].call(path, body);
beforeAll(() => etcd.start());

describe.concurrent('etcd', () => {
  test('raises a ttl to its least, and the holder still counts its own', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
    const lease = await node.acquireLease('brief', { ttlMs: 1000 });
    expect(lease.remainingMs()).toBeLessThan(1000);
    expect(await call('lease/grant', { TTL: 1 })).toMatchObject({ TTL: '2' });
  });

  test('counts whole seconds, so a ttl is rounded up', async ({ sandbox }) => {
    const id = leaseIdOf('n1', 'job', 'rounded');
    await keyspaceOf(sandbox, etcd.endpoints).grant(id, 50_001);
    await eventually(async () =>
      expect(await call('lease/timetolive', { ID: id })).toMatchObject({ grantedTTL: '51' }),
    );
  });

  test('neither renews a lease that has run out, nor puts a key on it', async ({ sandbox }) => {
    const keyspace = keyspaceOf(sandbox, etcd.endpoints);
    const write = await keyspace.expiring('brief', true, 4000);
    expect(await keyspace.transact([], [write])).toBeGreaterThan(0);
    await eventually(async () => expect((await keyspace.read('brief')).items).toEqual([]));
    expect(await keyspace.keepAlive(write.lease)).toBe(false);
    expect(await keyspace.transact([], [write])).toBeUndefined();
    await keyspace.revoke(write.lease);
  });

  test('ends a lease whose key is deleted by hand', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
    const lease = await node.acquireLease('job', { ttlMs: 10_000 });
    await keyspaceOf(sandbox, etcd.endpoints).transact([], [{ delete: 'leases/job' }]);
    await eventually(() => expect(lease.signal.reason?.message).toMatch('no longer this holder’s'));
  });

  test('keeps names and clusters apart, whatever slashes they hold', async ({ sandbox }) => {
    const { cluster } = sandbox.defaults;
    const quorum = { etcd: etcd.endpoints };
    const a = await sandbox.node({ id: 'a', quorum });
    const b = await sandbox.node({ id: 'b', quorum, cluster: `${cluster}/leases` });
    const names = ['job', 'job/', 'job/é %2F'];
    for (const name of names) await Promise.all([a, b].map((node) => node.acquireLease(name, LONG)));
    expect(await a.quorum.leases()).toMatchObject(names.map((name) => ({ name, holder: 'a' })));
  });

  test('has a key that is not JSON, or a later format, named as the problem', async ({ sandbox }) => {
    const key = `/forge-cluster/${sandbox.defaults.cluster}/state/origin`;
    await call('kv/put', { key: base64(key), value: base64('oops') });
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
    await hasProblem(node, 'state/origin.*does not hold JSON');
    await call('kv/put', { key: base64(key), value: base64('{"formatVersion":2}') });
    await hasProblem(node, 'format');
    await call('kv/deleterange', { key: base64(key) });
    expect(await nextToken(node)).toBeGreaterThan(0);
  });
});

test('a roster and a list of leases are read whole, over several pages', async ({ sandbox }) => {
  const keyspace = keyspaceOf(sandbox, etcd.endpoints);
  const names = Array.from({ length: 1050 }, (_, index) => `m${1000 + index}`);
  const value = { holder: 'a', claim: 'c', ttlMs: 5000, generation: 0 };
  for (let from = 0; from < names.length; from += 50) {
    const keys = names.slice(from, from + 50).flatMap((name) => [`leases/${name}`, `state/roster/${name}`]);
    await keyspace.transact(
      [],
      keys.map((put) => ({ put, value })),
    );
  }
  const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
  await hasRoster(node, ['a', ...names]);
  expect((await node.quorum.leases()).map(({ name }) => name)).toEqual(names);
});

test('a watch from a compacted revision ends, and a node that missed those changes reads them anew', async ({
  sandbox,
}) => {
  const keyspace = keyspaceOf(sandbox, etcd.endpoints);
  const relay = await relayTo(sandbox, etcd.endpoints[0]);
  const keeper = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
  await hasRoster(keeper, ['a']);
  const { revision: before } = await keyspace.read('state/');

  relay.swallows = (request) => request.includes('/v3/watch');
  const node = await sandbox.node({ id: 'b', quorum: { etcd: [relay.url] }, seeds: [keeper.addr] });
  await eventually(() => expect(relay.requests.some(relay.swallows)).toBe(true));
  await sandbox.node({ id: 'c', seeds: [keeper.addr] });
  await hasRoster(keeper, ['a', 'b', 'c']);
  await call('kv/compaction', {
    revision: await keyspace.transact([], [{ put: 'later', value: true }]),
    physical: true,
  });

  const watch = keyspaceOf(sandbox, [etcd.endpoints[0]]).watch('state/', before, AbortSignal.timeout(40_000));
  expect(await watch.next()).toEqual({ done: true });
  await eventually(async () => expect(await node.quorum.roster()).toEqual(await keeper.quorum.roster()));
});
