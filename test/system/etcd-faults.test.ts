import { beforeAll, describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { hasProblem, hasRoster, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import { base64, etcdIn, keyspaceOf, relayTo } from './etcd-fixtures.js';
import type { Relay } from './relay.js';

const shared = sharedSandbox();
const etcd = etcdIn(shared);
let leaderless: string;

beforeAll(async () => {
  const [, { members: pair }] = await Promise.all([etcd.start(), etcdIn(shared).start({ size: 2 })]);
  await pair[1].end('SIGKILL');
  await eventually(async () => expect((await pair[0].call('maintenance/status')).leader).toBeUndefined());
  leaderless = pair[0].url;
});

const everything = () => true;
const nothing = () => false;
const isWatch = (request: string) => request.includes('/v3/watch');
const isRenewal = (request: string) => request.includes('/v3/lease/keepalive');

describe.concurrent('a node goes on through another endpoint', () => {
  test.for([
    ['is dead', (relay: Relay) => relay.close()],
    ['is silent', (relay: Relay) => Object.assign(relay, { swallows: everything })],
    ['has lost its leader', (relay: Relay) => relay.redirect(leaderless)],
  ])('when the one that it uses %s', async ([, fail], { sandbox }) => {
    const relays = await Promise.all(etcd.endpoints.map((url) => relayTo(sandbox, url)));
    const quorum = { etcd: relays.map(({ url }) => url) };
    const node = await sandbox.node({ id: 'a', quorum });
    const lease = await node.acquireLease('kept', { ttlMs: 12_000 });
    await hasRoster(node, ['a']);

    const used = relays.filter(({ requests }) => requests.some(isWatch)).slice(0, 2);
    expect(used).not.toEqual([]);
    for (const relay of used) fail(relay);
    const failedAtMs = performance.now();
    await eventually(() => expect(performance.now() + lease.remainingMs()).toBeGreaterThan(failedAtMs + 12_000));
    expect(await nextToken(node)).toBeGreaterThan(lease.token);
    await sandbox.node({ id: 'b', quorum, seeds: [node.addr] });
    await hasRoster(node, ['a', 'b']);
    expect(lease.isValid()).toBe(true);
  });
});

describe.concurrent('a node on etcd', () => {
  test('hears from a member that it has no leader, rather than wait on it', async ({ sandbox }) => {
    const daemon = await sandbox.daemon({ id: 'a', quorum: { etcd: [leaderless] } }).start();
    await hasProblem(daemon, 'no leader');
    await daemon.logged({ event: 'warning', code: 'ETCD_UNAVAILABLE' });
  });

  test('knows that it is cut off before a rival is granted its lease, and recovers', async ({ sandbox }) => {
    const relay = await relayTo(sandbox, etcd.endpoints[0]);
    const holder = await sandbox.node({ id: 'holder', quorum: { etcd: [relay.url] } });
    const rival = await sandbox.node({ id: 'rival', quorum: { etcd: etcd.endpoints }, seeds: [holder.addr] });
    const lease = await holder.acquireLease('job');
    await eventually(() => expect(relay.requests.some(isRenewal)).toBe(true));

    relay.swallows = everything;
    const next = await rival.acquireLease('job');
    expect(lease.isValid()).toBe(false);
    expect(next.token).toBeGreaterThan(lease.token);
    await hasStatus(holder, { quorate: false, role: 'member', leader: null });
    await hasStatus(rival, { role: 'leader' });

    relay.swallows = nothing;
    await next.release();
    expect(await nextToken(holder)).toBeGreaterThan(next.token);
    await hasStatus(holder, { quorate: true, leader: 'rival' });
  });

  test('sees an embargo end although its watch is silent', async ({ sandbox }) => {
    const relay = await relayTo(sandbox, etcd.endpoints[0]);
    const keyspace = keyspaceOf(sandbox, etcd.endpoints);
    const node = await sandbox.node({ id: 'a', quorum: { etcd: [relay.url] } });
    await hasRoster(node, ['a']);
    await keyspace.transact([], [{ put: 'state/embargo', value: true }]);
    await hasProblem(node, 'new generation');

    relay.swallows = isWatch;
    await keyspace.transact([], [{ delete: 'state/embargo' }]);
    await hasStatus(node, { problems: [] });
  });

  test('has its late write to the roster refused once it is no longer the keeper', async ({ sandbox }) => {
    const relay = await relayTo(sandbox, etcd.endpoints[0]);
    const keyspace = keyspaceOf(sandbox, etcd.endpoints);
    const keeper = await sandbox.daemon({ id: 'keeper', quorum: { etcd: [relay.url] } }).start();
    await hasRoster(keeper, ['keeper']);

    // The newcomer has no quorum, so nobody else edits the roster, and only the keeper's own fence can refuse.
    const newcomerKey = base64(`/forge-cluster/${sandbox.defaults.cluster}/state/roster/newcomer`);
    relay.swallows = (request) => request.includes(newcomerKey);
    await sandbox.node({ id: 'newcomer', seeds: [keeper.addr] });
    await eventually(() => expect(relay.requests.some(relay.swallows)).toBe(true));
    keeper.process.signal('SIGSTOP');
    await eventually(async () => expect((await keyspace.read('state/keeper')).items).toEqual([]));

    const lateWrite = JSON.parse(relay.requests.findLast(relay.swallows).split('\r\n\r\n')[1]);
    expect(await etcd.members[0].call('kv/txn', lateWrite)).not.toHaveProperty('succeeded');
    expect((await keyspace.read('state/roster/')).items).toMatchObject([{ key: 'state/roster/keeper' }]);

    relay.swallows = nothing;
    keeper.process.signal('SIGCONT');
    await hasRoster(keeper, ['keeper', 'newcomer']);
  });

  test('leaves no lease behind when it gives up in the middle of a grant', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
    await nextToken(node);
    const givingUp = new AbortController();
    const claims = [...'abcdefgh'].map((name) => node.acquireLease(name, { ...LONG, signal: givingUp.signal }));
    givingUp.abort();
    await Promise.allSettled(claims);
    await nextToken(node);
    await eventually(async () => expect(await node.quorum.leases()).toEqual([]));
  });

  test('hands the roster to another when it is cordoned, and announces each keeper', async ({ sandbox }) => {
    const quorum = { etcd: etcd.endpoints };
    const a = await sandbox.node({ id: 'a', quorum });
    await hasStatus(a, { role: 'leader', leader: 'a', voters: [] });
    const b = await sandbox.daemon({ id: 'b', quorum, seeds: [a.addr] }).start();
    await b.logged({ event: 'leader' });
    await a.cordon('a');
    const { term } = await b.logged({ event: 'leader', leader: 'b' });
    await hasStatus(a, { role: 'member', leader: 'b', term });
  });

  test('says that the commands for voters are only for voters', async ({ sandbox }) => {
    const daemon = await sandbox.daemon({ id: 'a', quorum: { etcd: etcd.endpoints } }).start();
    for (const command of ['transfer', 'add a', 'remove a', 'recover --yes'])
      expectFailure(await daemon.cli('quorum', ...command.split(' ')), 1, 'NOT_SUPPORTED', 'etcdctl');
  });
});

test('a burst of claims is granted in turn, and costs no lease that is held', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints } });
  const held = await node.acquireLease('held', { ttlMs: 12_000 });
  const once = async (name: string) => (await node.acquireLease(name, LONG)).token;
  const tokens = await Promise.all(Array.from({ length: 600 }, (_, n) => once(`burst${n}`)));
  expect([new Set(tokens).size, held.isValid()]).toEqual([600, true]);
});
