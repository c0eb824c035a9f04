import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, vi } from 'vitest';
import { Client } from '../../dist/api/client.js';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { ask, HTTP } from '../support/http.js';
import { dial, hungUp } from '../support/peer.js';
import { engineOf, newSubscribers, type Sandbox, stall, test } from '../support/sandbox.js';

const LIMIT = 256;
const MAX_CLIENTS = 2048;
const REFUSED = { code: 'LIMIT_EXCEEDED' };
const get = (path: string) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
const post = (name: string) => `POST /v1/${name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}`;

/** A sole voter, on which a client of the control socket holds a lease. */
async function busyNode(sandbox: Sandbox) {
  const dataDir = join(sandbox.dir, 'n1');
  const node = await sandbox.node({ ...HTTP, id: 'n1', dataDir, quorum: { voters: ['n1'] } });
  const control = new Client(dataDir);
  const lease = await control.call('acquireLease', { name: 'job', ttlMs: 60_000 });
  const expectOthersServed = async () => {
    expect(await control.call('renewLease', lease)).toEqual({ validForMs: 49_090 });
    await control.call('cordon', { id: 'n1' });
    expect((await ask(node.httpAddr, '/healthz')).status).toBe(200);
  };
  return { node, control, socketPath: controlSocketOf(dataDir), expectOthersServed };
}

/** Connections, oldest first, that have each sent this and read nothing. */
async function open(sandbox: Sandbox, addr: string, count: number, text: string) {
  const sockets = [];
  while (sockets.length < count) {
    sockets.push(await dial(sandbox, addr));
    sockets.at(-1).write(text);
  }
  return sockets;
}

describe('others are served, and what is past the limit is told so, beside', () => {
  test('readers of events', async ({ sandbox }) => {
    const { node, control, socketPath, expectOthersServed } = await busyNode(sandbox);
    const subscribers = newSubscribers(node);
    const readers = await open(sandbox, socketPath, LIMIT, get('/v1/events'));
    await expect.poll(() => subscribers.size).toBe(LIMIT);

    await expectOthersServed();
    await expect(control.events().next()).rejects.toMatchObject(REFUSED);
    readers[0].destroy();
    await expect.poll(() => subscribers.size).toBe(LIMIT - 1);
    const [reader] = await open(sandbox, socketPath, 1, get('/v1/events'));
    expect(String(await once(reader, 'data'))).toContain('200 OK');
  });

  test.for([
    ['idle connections', ''],
    ['unfinished headers', 'GET /healthz HTTP/1.1\r\n'],
  ])('%s', async ([, text], { sandbox }) => {
    const { node, socketPath, expectOthersServed } = await busyNode(sandbox);
    for (const addr of [socketPath, node.httpAddr]) {
      const [oldest] = await open(sandbox, addr, 1, text);
      const said = hungUp(oldest);
      await open(sandbox, addr, 3 * LIMIT, text);
      await expectOthersServed();
      expect(await said).toMatch(/^HTTP\/1.1 503 .*"LIMIT_EXCEEDED"/s);
    }
  });

  test('unfinished commands, and one that was turned away is not carried out', async ({ sandbox }) => {
    const { node, socketPath, expectOthersServed } = await busyNode(sandbox);
    const reload = vi.spyOn(engineOf(node), 'reload');
    const oldest = connect({ path: socketPath, allowHalfOpen: true });
    oldest.write(post('reload').slice(0, -1));
    await open(sandbox, socketPath, LIMIT, post('reload').slice(0, -1));

    expect(String(await once(oldest, 'data'))).toContain('LIMIT_EXCEEDED');
    await hungUp(oldest.end('}'));
    await expectOthersServed();
    expect(reload).not.toHaveBeenCalled();
  });

  test('claims that wait for a lease', async ({ sandbox }) => {
    const { node, control, socketPath, expectOthersServed } = await busyNode(sandbox);
    const body = '{"name":"job"}';
    await open(sandbox, socketPath, MAX_CLIENTS, post('acquireLease').replace(/2(\s+)\{\}/, `${body.length}$1${body}`));
    await expect.poll(async () => (await node.quorum.lease('job')).waiterCount).toBe(MAX_CLIENTS);

    await expect(control.call('acquireLease', { name: 'other' })).rejects.toMatchObject(REFUSED);
    await expectOthersServed();
  });

  test('sessions', async ({ sandbox }) => {
    const { control, expectOthersServed } = await busyNode(sandbox);
    const openSession = async (kind) => {
      const socket = await control.openSession('session', kind);
      sandbox.defer(() => socket.destroy());
      socket.setTimeout(0);
    };
    for (let count = 0; count < MAX_CLIENTS; count++) await openSession('library');

    await expect(openSession('library')).rejects.toMatchObject(REFUSED);
    await openSession('command');
    await expectOthersServed();
  });

  test('long commands, even if their clients hang up', async ({ sandbox }) => {
    const { node, control, socketPath, expectOthersServed } = await busyNode(sandbox);
    const doctor = stall(node, 'diagnose');
    const clients = await open(sandbox, socketPath, LIMIT, post('doctor'));
    await expectOthersServed();
    for (const client of clients) client.destroy();

    await expect(control.call('doctor')).rejects.toMatchObject(REFUSED);
    expect(doctor).toHaveBeenCalledTimes(16);
  });

  test('requests for a page that waits on the leader', async ({ sandbox }) => {
    const { node, expectOthersServed } = await busyNode(sandbox);
    stall(node, 'listLeases');
    await open(sandbox, node.httpAddr, LIMIT, get('/leases'));

    expect(await ask(node.httpAddr, '/leases')).toMatchObject({ status: 503, json: REFUSED });
    await expectOthersServed();
  });
});

test('clients that never read an answer cost nobody the same command, and the oldest is cut off', async ({
  sandbox,
}) => {
  const { node, control, socketPath } = await busyNode(sandbox);
  // More than a socket buffers.
  const answer = 'x'.repeat(400_000);
  stall(node, 'snapshot', answer);
  const [oldest] = await open(sandbox, socketPath, LIMIT + 1, post('snapshot'));

  expect(await control.call('snapshot')).toHaveLength(answer.length);
  expect((await hungUp(oldest)).length).toBeLessThan(answer.length);
});

test.runIf(process.platform === 'linux')('a node with a full backlog is not called stopped', async ({ sandbox }) => {
  const [n1] = await sandbox.cluster(1);
  n1.process.signal('SIGSTOP');
  // A connection keeps its place in the backlog after it is closed.
  const fill = async () => {
    for (let count = 0; count < 10_000; count++) (await dial(sandbox, controlSocketOf(n1.dataDir))).destroy();
  };
  await expect(fill()).rejects.toMatchObject({ code: 'EAGAIN' });
  await expect(n1.members()).rejects.toMatchObject(REFUSED);
});
