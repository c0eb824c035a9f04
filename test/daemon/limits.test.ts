import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { MAX_MEMBERS, MAX_TAG_BYTES } from '../../dist/protocol/core/limits.js';
import { encode } from '../../dist/wire/codec.js';
import { frame } from '../../dist/wire/frames.js';
import type { Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { dial, dialWithKey, hungUp, scriptedPeer } from '../support/peer.js';
import { type Sandbox, test } from '../support/sandbox.js';

/** The cap holds for each thread's heap. Resident memory also counts buffers, which no cap bounds. */
const CAPPED = { nodeFlags: ['--max-old-space-size=96'] };
const MAX_RSS_MB = 400;
const FULL_TAGS = { k: 'v'.repeat(MAX_TAG_BYTES - 1) };

async function expectUnharmed(daemon: Daemon) {
  expect(await daemon.control.call('editTags', { set: { still: 'here' } })).toEqual({ still: 'here' });
  expect(daemon.events({ code: 'ACTOR_RESTARTED' })).toEqual([]);
  expect(daemon.process.peakRssMb).toBeLessThan(MAX_RSS_MB);
}

let nonces = 0;

/** Tells a node this many rumours over the wire, no faster than it reads them. */
async function tell(peer, addr: string, count: number, rumourAt: (index: number) => object) {
  const rumours = Array.from({ length: count }, (_, index) => rumourAt(index));
  while (rumours.length > 0) {
    const batch = rumours.splice(0, 1000);
    while (batch.length > 0) peer.send('stream', addr, { type: 'updates', view: batch.splice(0, 200), cordons: [] });
    const nonce = ++nonces;
    await eventually(() => {
      peer.send('stream', addr, { type: 'ping', nonce });
      expect(peer.messages.some((body) => body.type === 'ack' && body.nonce === nonce)).toBe(true);
    });
  }
}

/** Makes one member change this many times, each an event of over 512 bytes. */
async function churn(sandbox: Sandbox, addr: string, changes: number) {
  const peer = await scriptedPeer(sandbox);
  await tell(peer, addr, changes, (index) =>
    peer.rumour('busy', { incarnation: index + 1, tags: FULL_TAGS, ready: index % 2 === 0 }),
  );
}

describe.concurrent('under a memory cap, a node', () => {
  test('holds 20,000 members with the largest tags, lists them, and turns the next away', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    const { addr } = n1;
    const peer = await scriptedPeer(sandbox);
    const announce = (prefix: string, count: number) =>
      tell(peer, addr, count, (index) => peer.rumour(`${prefix}${index}`, { tags: FULL_TAGS }));
    // What a node hears just after its start, or a stall, it admits only after a probe. So this may take a second telling.
    for (let tellings = 0; tellings < 10 && (await n1.members()).length < MAX_MEMBERS; tellings++) {
      await announce('m', MAX_MEMBERS - 1);
    }
    await announce('late', 100);

    await n1.logged({ code: 'TABLE_FULL' });
    expect((await n1.json('node', 'ls')).length).toBe(MAX_MEMBERS);
    await expectUnharmed(n1);
  });

  test('outlasts a thousand idle connections, and hangs up on them all', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    const n2 = await sandbox.daemon({ id: 'n2', seeds: [n1.addr] }).start();
    await n2.sees('n1');
    const { addr } = n1;
    const almostAFrame = frame(new Uint8Array(128 * 1024)).subarray(0, -1);
    const ends = [];
    for (let count = 0; count < 1000; count++) {
      const socket = await (count % 2 ? dialWithKey : dial)(sandbox, addr);
      if (count % 2) socket.write(almostAFrame);
      ends.push(hungUp(socket));
    }

    await Promise.all(ends);
    await expectUnharmed(n1);
    expect([n1.statusesOf('n2'), n2.statusesOf('n1')]).toEqual([['ALIVE'], ['ALIVE']]);
  });

  test('sheds a flood of the frames that cost most to decode', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    const peer = await scriptedPeer(sandbox);
    // Field 9 of the envelope, 120,000 bytes long, holding 60,000 empty records.
    const empties = Buffer.concat([Buffer.from([0x4a, 0xc0, 0xa9, 0x07]), Buffer.alloc(120_000, '0a00', 'hex')]);
    const bomb = frame(Buffer.concat([encode(peer.message({ type: 'wrongCluster' })), empties]));
    const sockets = await Promise.all(Array.from({ length: 20 }, () => dialWithKey(sandbox, n1.addr)));

    await Promise.all(sockets.map((socket) => hungUp(socket.end(bomb))));
    await n1.logged({ code: 'BAD_TRAFFIC' });
    await expectUnharmed(n1);
  });

  test('goes on when its log and an events reader are never read, and says what it dropped', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    const reader = await dial(sandbox, join(n1.dataDir, 'sockets/control.sock'));
    reader.write('GET /v1/events HTTP/1.1\r\nHost: node\r\n\r\n');
    n1.process.child.stdout.pause();

    await churn(sandbox, n1.addr, 10_000);
    expect((await hungUp(reader)).length).toBeLessThan(10_000 * MAX_TAG_BYTES);
    n1.process.child.stdout.resume();
    await n1.logged({ code: 'EVENTS_DROPPED' });
    await expectUnharmed(n1);
  });

  test('embedded in a host that is blocked, drops events rather than hoard them, and says so', async ({ sandbox }) => {
    const host = sandbox.script(
      `import { readSync } from 'node:fs';
      import { startNode } from 'forge-cluster';
      const node = await startNode(${JSON.stringify(sandbox.defaults)});
      node.on('warning', ({ code }) => console.log(code));
      console.log(node.addr);
      readSync(0, Buffer.alloc(1));`,
      CAPPED,
    );
    await host.printed('\n');
    await churn(sandbox, host.stdout.trim(), 70_000);
    host.child.stdin.write('.');

    await host.printed('EVENTS_DROPPED');
    expect(host.stdout).not.toContain('ACTOR_RESTARTED');
    expect(host.peakRssMb).toBeLessThan(MAX_RSS_MB);
  });

  test('exits on SIGTERM although its log is full', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    n1.process.child.stdout.pause();
    await churn(sandbox, n1.addr, 1000);

    n1.process.signal('SIGTERM');
    await eventually(() => expect(n1.process.child.exitCode).toBe(0));
  });

  test('goes on when its log is closed', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(CAPPED);
    n1.process.child.stdout.destroy();
    await churn(sandbox, n1.addr, 1000);

    await expectUnharmed(n1);
    expect(await n1.process.end()).toMatchObject({ code: 0, stderr: '' });
  });
});
