import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { Gateway } from '../../dist/actors/quorum/etcd/gateway.js';
import { Keyspace } from '../../dist/actors/quorum/etcd/keyspace.js';
import { resolveEtcd } from '../../dist/config/store-access.js';
import { eventually } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { hasProblem, hasStatus, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import { base64, certificatesIn, etcdIn, relayTo } from './store-fixtures.js';

const shared = sharedSandbox();
const [secure, guarded] = [etcdIn(shared), etcdIn(shared)];
const USER = { user: 'forge', password: 'open sesame' };
const certificate = certificatesIn(shared.dir, secure.host);

certificate('ca', '/CN=ca');
const stranger = certificate('stranger', '/CN=stranger');
const named = certificate('named', '/CN=forge', 'ca');
const tls = certificate('nameless', '/O=forge', 'ca');

/** The user may touch nothing but the keys of forge-cluster. */
async function requireUsers({ members: [member] }) {
  const perm = { permType: 'READWRITE', key: base64('/forge-cluster/'), range_end: base64('/forge-cluster0') };
  for (const name of ['root', USER.user]) {
    await member.call('auth/user/add', { name, password: USER.password });
    await member.call('auth/role/add', { name });
    await member.call('auth/user/grant', { user: name, role: name });
  }
  await member.call('auth/role/grant', { name: USER.user, perm });
  await member.call('auth/enable');
}

beforeAll(async () => {
  // Unlike etcd's simple tokens, these expire even while they are in use.
  const expiring = `--auth-token=jwt,sign-method=ES256,ttl=3s,priv-key=${tls.keyFile}`;
  await Promise.all([
    secure.start({ size: 1, tls, flags: ['--bcrypt-cost=4'] }),
    guarded.start({ size: 1, flags: [expiring, '--bcrypt-cost=4'] }),
  ]);
  await Promise.all([secure, guarded].map(requireUsers));
});

describe.concurrent('over TLS', () => {
  test('a node with a certificate and a password file is served, and prints no password', async ({ sandbox }) => {
    const passwordFile = sandbox.write('password', `${USER.password}\n`);
    const quorum = { etcd: secure.endpoints, tls, user: USER.user, passwordFile };
    const daemon = await sandbox.daemon({ id: 'a', quorum, logLevel: 'debug' }).start();
    expect(await daemon.cli('lease', 'run', 'job', '--', 'echo', 'ran')).toMatchObject({ code: 0, stdout: 'ran\n' });
    await daemon.logged({ event: 'roster' });
    expect(daemon.process.stdout).not.toContain(USER.password);
  });

  test.for([
    ['has no certificate', { caFile: tls.caFile }, /certificate|EPIPE|ECONNRESET|hang up/],
    ['has a stranger’s certificate', stranger, /certificate|unknown ca|EPIPE|ECONNRESET|hang up/],
    ['trusts another authority', { ...tls, caFile: stranger.certFile }, /(verify|self-signed).* certificate/],
    ['has a common name in its certificate', named, /CommonName/],
  ])('a node that %s is not, and says why', async ([, files, says], { sandbox }) => {
    const node = await sandbox.node({ id: 'a', quorum: { etcd: secure.endpoints, tls: files, ...USER } });
    await hasProblem(node, new RegExp(`\\(https.*(${says.source}).*\\)`));
    await expect(node.quorum.leases()).rejects.toMatchObject({ code: 'NO_QUORUM' });
  });
});

describe.concurrent('with users', () => {
  const signIns = ({ requests }) => requests.filter((request) => request.includes('/v3/auth/authenticate')).length;

  test('a node signs in again whenever its token expires, and keeps its lease', async ({ sandbox }) => {
    const relay = await relayTo(sandbox, guarded.endpoints[0]);
    const node = await sandbox.node({ id: 'a', quorum: { etcd: [relay.url], ...USER } });
    const lease = await node.acquireLease('job', { ttlMs: 10_000 });
    const rival = node.acquireLease('job');
    const before = signIns(relay);
    await eventually(() => expect(signIns(relay)).toBeGreaterThanOrEqual(before + 3));
    expect(lease.isValid()).toBe(true);
    await lease.release();
    expect((await rival).token).toBeGreaterThan(lease.token);
  });

  test('a wrong password is named, is not printed, and is not tried in a tight loop', async ({ sandbox }) => {
    const relay = await relayTo(sandbox, guarded.endpoints[0]);
    const quorum = { etcd: [relay.url], user: USER.user, password: 'open barley' };
    const daemon = await sandbox.daemon({ id: 'a', quorum }).start();
    await hasProblem(daemon, 'refused the user "forge"');
    expectFailure(await daemon.cli('lease', 'ls'), 1, 'NO_QUORUM', 'password');
    const [before, fromMs] = [signIns(relay), performance.now()];
    await eventually(() => expect(signIns(relay)).toBeGreaterThan(before));
    // At most one for each refusal, which stands for 5 s.
    expect(signIns(relay) - before).toBeLessThanOrEqual(1 + (performance.now() - fromMs) / 4000);
    expect(daemon.process.stdout).not.toContain('barley');
  });

  test('forty nodes all get in, although their sign-ins together take far longer than a call may', async ({
    sandbox,
  }) => {
    const etcd = await etcdIn(sandbox).start({ size: 1, wrapper: ['taskset', '--cpu-list', '0'] });
    await requireUsers(etcd);
    const relay = await relayTo(sandbox, etcd.endpoints[0]);
    const gateways = Array.from(
      { length: 40 },
      () => new Gateway({ endpoints: [relay.url], electionTimeoutMs: 1000, ...USER }),
    );
    await Promise.all(gateways.map((gateway) => eventually(() => new Keyspace(gateway, 'many').read(['key']))));
    expect(signIns(relay)).toBeLessThan(80);
  });

  test('a node with no user is told so', async ({ sandbox }) => {
    await hasProblem(await sandbox.node({ id: 'a', quorum: { etcd: guarded.endpoints } }), 'user name is empty');
  });

  test('a node with a user works before etcd asks for one, after, and through its restart', async ({ sandbox }) => {
    const etcd = await etcdIn(sandbox).start({ size: 1, flags: ['--bcrypt-cost=4'] });
    const node = await sandbox.node({ id: 'a', quorum: { etcd: etcd.endpoints, ...USER } });
    const before = await nextToken(node);
    await requireUsers(etcd);
    const after = await nextToken(node);
    expect(after).toBeGreaterThan(before);
    await etcd.members[0].end('SIGKILL');
    await etcd.members[0].start();
    expect(await nextToken(node)).toBeGreaterThan(after);
  });
});

test.for([
  [() => ({ etcd: [] }), 'quorum.etcd'],
  [() => ({ etcd: { url: secure.endpoints[0] } }), 'quorum.etcd'],
  [() => ({ etcd: [secure.endpoints[0].replace('https://', '')] }), 'must be a URL'],
  [() => ({ etcd: [`${secure.endpoints[0]}/v3`] }), 'no path'],
  [() => ({ etcd: [secure.endpoints[0].replace('//', '//forge:secret@')] }), 'no path, user or password'],
  [() => ({ etcd: secure.endpoints, voters: ['a'] }), 'exactly one'],
  [() => ({ etcd: [...secure.endpoints, ...guarded.endpoints] }), 'https for all'],
  [() => ({ etcd: guarded.endpoints, tls }), 'https for all'],
  [() => ({ etcd: secure.endpoints, tls: { certFile: tls.certFile } }), 'both'],
  [() => ({ etcd: secure.endpoints, tls: { ...tls, keyFile: named.keyFile } }), 'a key that fits'],
  [() => ({ etcd: secure.endpoints, tls: { caFile: tls.keyFile } }), 'no certificate'],
  [() => ({ etcd: secure.endpoints, tls: { caFile: join(shared.dir, 'missing') } }), 'quorum.tls.caFile'],
  [() => ({ etcd: secure.endpoints, user: 'forge' }), 'goes with'],
  [() => ({ etcd: secure.endpoints, password: 'secret' }), 'goes with'],
  [() => ({ etcd: secure.endpoints, ...USER, passwordFile: tls.keyFile }), 'goes with'],
  [() => ({ etcd: secure.endpoints, user: 'forge', passwordFile: shared.write('empty', '\n') }), 'is empty'],
  [() => ({ voters: ['n1'], ...USER }), 'only for etcd'],
])('bad settings are refused: case %#', async ([quorum, says], { sandbox }) => {
  const refusal = await sandbox.node({ id: 'a', quorum: quorum() }).catch((error) => error);
  expect(refusal).toMatchObject({ code: 'CONFIG_INVALID', message: expect.stringContaining(says) });
  expect(refusal.message).not.toContain('secret');
});

test('a password is refused over plain http to another machine', () => {
  // No node is started, so nothing is dialled even if this check breaks.
  const settings = { etcd: ['http://etcd.invalid:2379'], ...USER };
  expect(() => resolveEtcd(settings, shared.dir, (_, problem) => new Error(problem))).toThrow('in the clear');
});

test('a node loads only the back end that it uses', async ({ sandbox }) => {
  const parts = [
    'node_modules/lmdb/',
    'protocol/raft/raft.js',
    'actors/quorum/raft/',
    'actors/quorum/etcd/',
    'node_modules/pg/',
  ];
  function partsLoadedBy(id: string, quorum: object) {
    const daemon = sandbox.daemon({ id, quorum });
    return daemon.loadedAmong(parts, () => hasStatus(daemon, { role: 'leader' }));
  }
  expect(
    await Promise.all([
      partsLoadedBy('client', { etcd: guarded.endpoints, ...USER }),
      partsLoadedBy('voter', { voters: ['voter'] }),
    ]),
  ).toEqual([[parts[3]], parts.slice(0, 3)]);
});
