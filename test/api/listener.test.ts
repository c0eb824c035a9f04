import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { ask, HTTP } from '../support/http.js';
import { bindAndRelease, dial, hungUp, listen } from '../support/peer.js';
import { newSubscribers, stall, test } from '../support/sandbox.js';

const PATHS = ['/', '/healthz', '/readyz', '/metrics', '/members', '/quorum', '/roster', '/leases', '/overview'];

const soleVoter = (sandbox) => ({ ...HTTP, id: 'n1', dataDir: join(sandbox.dir, 'n1'), quorum: { voters: ['n1'] } });

test('members, quorum, roster and leases are served as JSON, and no page shows the key', async ({ sandbox }) => {
  const key = randomBytes(32).toString('base64');
  const node = await sandbox.node({ ...soleVoter(sandbox), keys: [key], tags: { note: '\u009b31m' } });
  const { token } = await node.acquireLease('scheduler', { ttlMs: 60_000 });
  const json = async (path) => (await ask(node.httpAddr, path)).json;

  expect(await json('/members')).toEqual([{ ...(await node.members())[0], statusForMs: expect.any(Number) }]);
  expect((await ask(node.httpAddr, '/members')).body).not.toContain('\u009b');
  await expect.poll(() => json('/quorum')).toMatchObject({ leader: 'n1', voters: ['n1'], quorate: true });
  await expect.poll(() => json('/roster')).toMatchObject({ members: [{ id: 'n1' }] });
  await expect.poll(() => json('/leases?fresh')).toMatchObject([{ name: 'scheduler', holder: 'n1', token }]);
  expect(await json('/healthz')).toEqual({ healthy: true });
  for (const path of PATHS) {
    const { body, headers } = await ask(node.httpAddr, path);
    expect(body).not.toContain(key.slice(0, 16));
    expect(headers['content-security-policy']).toContain("default-src 'none'");
    expect(headers).not.toHaveProperty('access-control-allow-origin');
  }
});

test('it takes only GET and HEAD, and only for its own pages', async ({ sandbox }) => {
  const { httpAddr } = await sandbox.node({ ...HTTP, id: 'n1' });
  for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) {
    expect(await ask(httpAddr, '/members', { method })).toMatchObject({ status: 405, headers: { allow: 'GET, HEAD' } });
  }
  for (const path of ['/members', '/events']) {
    expect(await ask(httpAddr, path, { method: 'HEAD' })).toMatchObject({ status: 200, body: '' });
  }
  for (const path of ['/leave', '/../package.json', '/%2e%2e/package.json', '//', '/%']) {
    expect(await ask(httpAddr, path)).toMatchObject({ status: 404, json: { code: 'INVALID_ARGUMENT' } });
  }
  for (const path of ['/quorum', '/roster', '/leases']) {
    expect(await ask(httpAddr, path)).toMatchObject({ status: 404, json: { code: 'QUORUM_OFF' } });
  }
});

test('on loopback it answers only to the names of loopback', async ({ sandbox }) => {
  const { httpAddr } = await sandbox.node({ id: 'n1', http: 'localhost:0' });
  const statusFor = async (host, path = '/members') => (await ask(httpAddr, path, { headers: { host } })).status;
  for (const host of [httpAddr, 'localhost', 'LOCALHOST:8080', '[::1]:1']) expect(await statusFor(host)).toBe(200);
  for (const host of ['other.test', 'localhost.other.test', '127.0.0.1.other.test:80', 'a@localhost']) {
    expect([await statusFor(host), await statusFor(host, '/events')]).toEqual([403, 403]);
  }
  const nameless = await dial(sandbox, httpAddr);
  nameless.write('GET /healthz HTTP/1.0\r\n\r\n');
  expect(await hungUp(nameless)).toContain('200 OK');
});

test('a port in use or a missing one stops the start, and a stop frees the port', async ({ sandbox }) => {
  await expect(sandbox.node({ id: 'n1', http: await listen(sandbox) })).rejects.toMatchObject({
    code: 'ADDRESS_IN_USE',
    message: expect.stringContaining('"http"'),
  });
  await expect(sandbox.node({ id: 'n1', http: '127.0.0.1' })).rejects.toMatchObject({ code: 'CONFIG_INVALID' });
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  await node.stop();
  await bindAndRelease(node.httpAddr);
});

test('a node without the setting never loads prom-client, and one with it lets its process end', async ({
  sandbox,
}) => {
  const { exited } = sandbox.script(`
    import { createRequire } from 'node:module';
    import { startNode } from 'forge-cluster';
    for (const http of [undefined, '127.0.0.1:0']) {
      await (await startNode({ bind: '127.0.0.1:0', http })).stop();
      console.log(Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('prom-client')));
    }`);
  expect(await exited).toEqual({ code: 0, stdout: 'false\ntrue\n', stderr: '' });
});

test('events stream as they happen, and end when the node stops', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  const response = await fetch(`http://${node.httpAddr}/events`);
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  await node.setTags({ note: 'a\n\ndata: b' });
  await node.stop();
  const lines = (await response.text()).split('\n').filter((line) => line.startsWith('data: '));
  expect(lines.map((line) => JSON.parse(line.slice(6)))).toContainEqual(
    expect.objectContaining({ event: 'member', id: 'n1', tags: { note: 'a\n\ndata: b' } }),
  );
});

test('readers of events are limited, crowd out no probe, and are cut off if they never read', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  const readers = newSubscribers(node);
  for (let reader = 0; reader < 16; reader++) {
    const request = get(`http://${node.httpAddr}/events`, { agent: false }).on('error', () => undefined);
    sandbox.defer(() => request.destroy());
    await once(request, 'response');
  }
  expect(await ask(node.httpAddr, '/events')).toMatchObject({ status: 503, json: { code: 'LIMIT_EXCEEDED' } });
  expect((await ask(node.httpAddr, '/healthz')).status).toBe(200);

  expect(readers.size).toBe(16);
  const event = { event: 'warning', code: 'BAD_TRAFFIC', message: 'x'.repeat(100_000) };
  for (let sent = 0; sent < 300 && readers.size > 0; sent++) {
    for (const reader of readers) reader.event(event);
    await setImmediate();
  }
  await expect.poll(() => readers.size).toBe(0);
  expect((await ask(node.httpAddr, '/events', { method: 'HEAD' })).status).toBe(200);
});

// Each of these waits out a deadline of the listener's.
describe.concurrent('when something hangs', () => {
  test('callers share one question to an actor, and are told when it goes unanswered', async ({ sandbox }) => {
    const node = await sandbox.node(soleVoter(sandbox));
    const stuck = ['members', 'detectorFigures', 'listLeases', 'ownState'].map((name) => stall(node, name));
    await eventually(() => expect(stuck[1]).toHaveBeenCalledOnce());

    const paths = ['/members', '/readyz', '/healthz', '/metrics', '/overview', '/leases'];
    const answers = await Promise.all(
      paths.flatMap((path) => Array.from({ length: 20 }, () => ask(node.httpAddr, path))),
    );
    for (const answer of answers) expect(answer).toMatchObject({ status: 503, json: { code: 'TIMEOUT' } });
    for (const spy of stuck) expect(spy).toHaveBeenCalledTimes(1);
  });

  test('a connection is served one request, however many it sends', async ({ sandbox }) => {
    const { httpAddr } = await sandbox.node({ ...HTTP, id: 'n1' });
    const socket = await dial(sandbox, httpAddr);
    socket.write('GET /members HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(20));
    expect((await hungUp(socket)).match(/200 OK/g)).toHaveLength(1);
  });
});
