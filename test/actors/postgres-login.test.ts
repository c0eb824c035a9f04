import { once } from 'node:events';
import { createServer } from 'node:net';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PostgresStore } from '../../dist/actors/quorum/postgres/store.js';

/** Asks ten times a second on virtual time, of a server that answers each login with this SQLSTATE. */
async function loginsOver(seconds: number, code: string) {
  const loginsAtMs: number[] = [];
  const fields = Buffer.from(`SFATAL\0C${code}\0Mno entry\0\0`);
  const server = createServer((socket) => {
    loginsAtMs.push(performance.now() - startMs);
    socket.once('data', () => socket.end(Buffer.concat([Buffer.of(0x45, 0, 0, 0, 4 + fields.length), fields])));
    socket.on('error', () => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `postgres://forge@127.0.0.1:${server.address().port}/app?sslmode=disable`;
  const store = new PostgresStore(pg, { url, electionTimeoutMs: 60_000 }, 'forge');
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(async () => {
    vi.useRealTimers();
    server.close();
    await store.close();
  });
  const startMs = performance.now();
  for (let tries = 0; tries < 10 * seconds; tries++) {
    await expect(store.readHead()).rejects.toMatchObject({
      code: 'NO_QUORUM',
      message: expect.stringMatching('no entry'),
    });
    vi.advanceTimersByTime(100);
  }
  return loginsAtMs;
}

test.for([
  ['a wrong password', '28P01'],
  ['a missing database', '3D000'],
])('a login that is refused for %s is tried ever more rarely, but is not given up', async ([, code]) => {
  const loginsAtMs = await loginsOver(60, code);
  expect(loginsAtMs.length).toBeLessThan(25);
  expect(loginsAtMs.at(-1)).toBeGreaterThan(53_000);
});

test('a server that is starting is asked every time, so that its return is seen at once', async () => {
  expect(await loginsOver(2, '57P03')).toHaveLength(20);
});
