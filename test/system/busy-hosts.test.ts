import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/sandbox.js';

const VOTERS = ['n1', 'n2', 'n3'];

/** It holds one lease, and from its first line of input on it also fights for another, with libuv's pool full. */
const application = (options: object) => `
  import { pbkdf2 } from 'node:crypto';
  import { once } from 'node:events';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { startNode } from 'forge-cluster';
  const print = (value) => console.log(JSON.stringify(value));
  const node = await startNode(${JSON.stringify(options)});
  print({ addr: node.addr });
  const held = await node.acquireLease(node.id);
  print('holding');
  await once(process.stdin, 'data');

  const hash = () => pbkdf2('password', 'salt', 200_000, 64, 'sha512', hash);
  Array.from({ length: 64 }, hash);
  const troubles = [];
  node.on('leader', (event) => troubles.push(event));
  node.on('member', (event) => event.status !== 'ALIVE' && troubles.push(event));
  let grants = 0;
  for (const endMs = performance.now() + 60_000; performance.now() < endMs; grants++) {
    await (await node.acquireLease('contended')).release();
    await sleep(100);
  }
  print({ isValid: held.isValid(), troubles, hasGranted: grants > 10 });
`;

test('three voters in applications that fill libuv’s pool for a minute lose no lease and hold no election', async ({
  sandbox,
}) => {
  const hosts = [];
  for (const id of VOTERS) {
    const seeds = hosts.map(({ jsonLines }) => jsonLines[0].addr);
    const options = { ...sandbox.defaults, id, seeds, dataDir: join(sandbox.dir, id), quorum: { voters: VOTERS } };
    hosts.push(sandbox.script(application(options)));
    await hosts.at(-1).printed('addr');
  }
  for (const host of hosts) await host.printed('holding');
  for (const host of hosts) host.child.stdin.write('\n');

  await expect.poll(() => hosts.every(({ jsonLines }) => jsonLines.length === 3), { timeout: 120_000 }).toBe(true);
  for (const { jsonLines } of hosts) expect(jsonLines[2]).toEqual({ isValid: true, troubles: [], hasGranted: true });
}, 180_000);
