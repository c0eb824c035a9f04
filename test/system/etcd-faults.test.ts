import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { hasProblem, hasRoster, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import type { Relay } from './relay.js';
import { base64, etcdIn, keyspaceOf, relayTo } from './store-fixtures.js';

const shared = sharedSandbox();
const etcd = etcdIn(shared);
let leaderless: string;
let learner: string;

async function mock(sandbox, answer) {
  const server = createServer(answer).listen(0, etcd.host);
  sandbox.defer(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://${etcd.host}:${server.address().port}`;
}

beforeAll(async () => {
  const [, { members: pair }] = await Promise.all([etcd.start(), etcdIn(shared).start({ size: 2 })]);
  await pair[1].end('SIGKILL');
  await eventually(async () => expect((await pair[0].call('maintenance/status')).leader).toBeUndefined());
  leaderless = pair[0].url;
  const refusal = JSON.stringify({ code: 9, message: 'etcdserver: rpc not supported for learner' });
  learner = await mock(shared, (_, response) => response.writeHead(400).end(refusal));
});

describe.concurrent('a node goes on through another endpoint', () => {
  test.for([
    ['is dead', (relay: Relay) => relay.close()],
    ['is silent', (relay: Relay) => Object.assign(relay, { swallows: () => true })],
    ['has lost its leader', (relay: Relay) => relay.redirect(leaderless)],
    ['is a learner', (relay: Relay) => relay.redirect(learner)],
  ])('when the one that it uses %s', async ([, fail], { sandbox }) => {
    const relays = await Promise.all(etcd.endpoints.map((url) => relayTo(sandbox, url)));
    const node = await sandbox.node({ id: 'a', quorum: { etcd: relays.map(({ url }) => url) } });
    const lease = await node.acquireLease('kept', LONG);
    for (const relay of relays.toSorted((a, b) => b.requests.length - a.requests.length).slice(0, 2)) fail(relay);
    expect(await nextToken(node)).toBeGreaterThan(lease.token);
    expect(await eventually(() => node.quorum.leases())).toMatchObject([{ token: lease.token }]);
  });
});

describe.concurrent('a node on etcd', () => {
  test('hears from a member that it has no leader, rather than wait on it', async ({ sandbox }) => {
    const daemon = await sandbox.daemon({ id: 'a', quorum: { etcd: [leaderless] } }).start();
    await hasProblem(daemon, 'no leader');
    await daemon.logged({ event: 'warning', code: 'ETCD_UNAVAILABLE' });
  });

  test('does not take stale reads for a restore', async ({ sandbox }) => {
    const heads = [];
    let staleReads = 0;
    const url = await mock(sandbox, async (request, response) => {
      const body = JSON.parse((await request.toArray()).join(''));
      const answer = await etcd.members[0].call(request.url.replace('/v3/', ''), body);
      const isHead = answer.kvs && !body.range_end;
      if (isHead) heads.push(answer);
      response.end(JSON.stringify(isHead && staleReads-- > 0 ? heads[0] : answer));
    });
    const daemon = await sandbox.daemon({ id: 'a', quorum: { etcd: [url] } }).start();
    await eventually(() => expect(heads).not.toEqual([]));
    const token = await nextToken(daemon);
    staleReads = 3;
    await eventually(() => expect(staleReads).toBeLessThan(0));
    expect(await nextToken(daemon)).toBeGreaterThan(token);
    await hasStatus(daemon, { generation: 0, problems: [] });
    expect(daemon.events({ code: 'STORE_RESTORED' })).toEqual([]);
  });

  test('names a full etcd in its status, /readyz and doctor, keeps its leases, and goes on once there is room', async ({
    sandbox,
  }) => {
    const { endpoints, members } = await etcdIn(sandbox).start({ size: 1 });
    const leader = await sandbox.node({ id: 'a', quorum: { etcd: endpoints } });
    const kept = await leader.acquireLease('kept', LONG);
    const node = await sandbox.node({ id: 'b', quorum: { etcd: endpoints }, http: '127.0.0.1:0' });
    await hasRoster(node, ['a', 'b']);
    const { member_id: memberID } = (await members[0].call('maintenance/status')).header;
    const alarm = (action: string) => members[0].call('maintenance/alarm', { action, memberID, alarm: 'NOSPACE' });
    await alarm('ACTIVATE');
    const next = nextToken(node);
    await eventually(async () => {
      const readiness = await fetch(`http://${node.httpAddr}/readyz`);
      const answers = [await node.quorum.status(), await readiness.text(), await node.doctor()];
      expect(answers.map((answer) => JSON.stringify(answer).includes('space exceeded'))).toEqual([true, true, true]);
      expect(readiness.status).toBe(503);
    });
    await alarm('DEACTIVATE');
    expect([(await next) > kept.token, kept.isValid()]).toEqual([true, true]);
    await hasStatus(node, { quorate: true, problems: [] });
  });

  test('uses none of its leases, and leaves few keys however many it grants', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
    await node.acquireLease('kept', LONG);
    for (let grants = 0; grants < 600; grants++) await nextToken(node);
    expect(await etcd.members[0].call('lease/leases')).not.toHaveProperty('leases');
    expect((await keyspaceOf(sandbox, etcd.endpoints).read(['', '~'])).items.length).toBeLessThan(520);
  });

  test('names a head that it cannot read, and leaves it as it is', async ({ sandbox }) => {
    const key = base64(`/forge-cluster/${sandbox.defaults.cluster}/state/origin`);
    const value = base64('{"formatVersion":3}');
    await etcd.members[0].call('kv/put', { key, value });
    await hasProblem(await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } }), 'later format');
    expect(await etcd.members[0].call('kv/range', { key })).toMatchObject({ kvs: [{ value }] });
  });

  test.for([1, 2])(
    'finishes the migration of a large state, from a head of format %i, beside others that try',
    async (formatVersion, { sandbox }) => {
      const keyspace = keyspaceOf(sandbox, etcd.endpoints);
      const names = Array.from({ length: 1500 }, (_, n) => `m${1000 + n}`.padEnd(120, '.'));
      const text = JSON.stringify({ holder: 'old', claim: 'c', ttlMs: 60_000, generation: 0 });
      for (let from = 0; from < names.length; from += 50) {
        const keys = names.slice(from, from + 50).flatMap((name) => [`leases/${name}`, `state/roster/${name}`]);
        await keyspace.writeIf(
          undefined,
          keys.map((put) => ({ put, text })),
        );
      }
      await keyspace.writeIf(undefined, [
        { put: 'state/origin', text: JSON.stringify({ formatVersion, generation: 0, group: 7 }) },
      ]);
      const [node] = await Promise.all(
        ['a', 'b', 'c'].map((id) => sandbox.node({ id, quorum: { etcd: etcd.endpoints } })),
      );
      await hasRoster(node, ['a', 'b', 'c', ...names]);
      const leases = await eventually(() => node.quorum.leases());
      expect(leases.map(({ name }) => name)).toEqual(names);
      expect(await nextToken(node)).toBeGreaterThan(leases.at(-1).token);
    },
  );
});

test('a lease lives through the loss of etcd’s own leader', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
  const lease = await node.acquireLease('kept', LONG);
  await (await etcd.leader()).end('SIGKILL');
  expect([(await nextToken(node)) > lease.token, lease.isValid()]).toEqual([true, true]);
});
