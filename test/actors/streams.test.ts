import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect } from 'vitest';
import { Connection } from '../../dist/actors/network/connection.js';
import { Psk } from '../../dist/actors/network/psk.js';
import { MAX_ACCEPTED, MAX_DIALLED, MAX_UNPROVEN } from '../../dist/actors/network/streams.js';
import { loadUserTimeout } from '../../dist/actors/network/user-timeout.js';
import { parseAddress } from '../../dist/protocol/core/address.js';
import { encode } from '../../dist/wire/codec.js';
import { frame } from '../../dist/wire/frames.js';
import { generateKey } from '../../dist/wire/keys.js';
import { eventually } from '../support/eventually.js';
import { dial, dialWithKey, hungUp, listen, scriptedPeer } from '../support/peer.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';
import { readUserTimeoutMs } from '../support/user-timeout.js';

await loadUserTimeout();

const PING = { type: 'ping', nonce: 7 };
const [KEY, OTHER_KEY] = [generateKey(), generateKey()];

describe.concurrent('a stream', () => {
  test('ends with a peer that accepts and never answers', async ({ sandbox }) => {
    const peer = await scriptedPeer(sandbox);
    const mute = await listen(sandbox);
    peer.send('stream', mute, PING);
    await eventually(() => expect(peer.ends).toEqual(['unreachable']));
    expect(peer.transport.traffic.openStreams).toBe(0);
  });

  test('stays open past the deadline for a peer that only has nothing to say', async ({ sandbox }) => {
    const [a, b] = [await scriptedPeer(sandbox), await scriptedPeer(sandbox)];
    a.send('stream', b.addr, PING);
    await eventually(() => expect(b.messages).toHaveLength(1));
    // This later stream's deadline has passed, so the first one's has too.
    a.send('stream', await listen(sandbox), PING);
    await eventually(() => expect(a.ends).not.toEqual([]));
    expect([a.ends, b.messages]).toEqual([['unreachable'], [PING]]);
  });

  test('carries an answer that is given at once to its first message', async ({ sandbox }) => {
    const [a, b] = [await scriptedPeer(sandbox), await scriptedPeer(sandbox)];
    a.transport.send({ via: 'stream', addr: b.addr }, { ...a.message(PING), to: 'b' });
    await eventually(() => expect(a.messages).toMatchObject([{ type: 'ack', nonce: PING.nonce }]));
  });

  test('that drips a frame is cut off', async ({ sandbox }) => {
    const peer = await scriptedPeer(sandbox);
    const socket = await dialWithKey(sandbox, peer.addr);
    socket.write(frame(new Uint8Array(100_000)).subarray(0, 4));
    const drip = setInterval(() => socket.write('.'), 100);
    sandbox.defer(() => clearInterval(drip));

    await hungUp(socket);
    expect(peer.refusals).toEqual(['slow']);
  });

  test('agrees on its session key by X25519, whatever this build of Node prefers', async ({ sandbox }) => {
    const peer = await scriptedPeer(sandbox, [KEY]);
    const socket = new Psk([KEY]).client(connect(parseAddress(peer.addr)));
    sandbox.defer(() => socket.destroy());
    await once(socket, 'secureConnect');
    expect(socket.getEphemeralKeyInfo().name).toBe('X25519');
  });

  test('has TCP_USER_TIMEOUT set on Linux', async ({ sandbox }) => {
    const server = createServer();
    const accepted = once(server, 'connection');
    await dial(sandbox, await listen(sandbox, server));
    const [socket] = await accepted;
    const before = readUserTimeoutMs(socket);
    const connection = new Connection(socket, 'server', new Psk([KEY]), { received() {}, refused() {}, ended() {} });
    sandbox.defer(() => connection.close());

    const expected = process.platform === 'linux' ? [0, 3000] : [undefined, undefined];
    expect([before, readUserTimeoutMs(socket)]).toEqual(expected);
  });

  test('ends before it holds more than 4 MiB for a peer that never reads', async ({ sandbox }) => {
    const peer = await scriptedPeer(sandbox);
    const mute = await listen(sandbox);
    const cordons = Array(256).fill({ id: 'a', version: 1, cordoned: true, reason: 'x'.repeat(256) });
    for (let sent = 0; sent < 64; sent++) peer.send('stream', mute, { type: 'updates', view: [], cordons });
    expect(peer.ends).toEqual(['unreachable']);
  });
});

describe.concurrent('to keep strangers out, a stream', () => {
  test('opens under any key that the server holds, and under no other', async ({ sandbox }) => {
    const server = await scriptedPeer(sandbox, [KEY, OTHER_KEY]);
    const clients = await Promise.all([[OTHER_KEY], [generateKey()]].map((keys) => scriptedPeer(sandbox, keys)));
    for (const [nonce, client] of clients.entries()) client.send('stream', server.addr, { type: 'ping', nonce });
    (await dial(sandbox, server.addr)).write(frame(encode(server.message(PING))));

    await eventually(() => {
      expect(clients.map(({ ends }) => ends)).toEqual([[], ['rejected']]);
      expect(server.refusals).toEqual(['unauthenticated', 'unauthenticated']);
      expect(server.messages).toEqual([{ type: 'ping', nonce: 0 }]);
    });
  });

  test('tells nothing to a server with a certificate, even a trusted one', async ({ sandbox }) => {
    const pemPath = join(ROOT, 'test/actors/impostor.pem');
    const pem = readFileSync(pemPath);
    let told = '';
    const server = createTlsServer({ key: pem, cert: pem }, (socket) => {
      socket.on('error', () => undefined).on('data', (chunk) => (told += chunk));
    });
    const addr = await listen(sandbox, server);
    const n1 = await sandbox
      .daemon({ id: 'n1', keys: [KEY] })
      .start({ env: { NODE_EXTRA_CA_CERTS: pemPath, NODE_TLS_REJECT_UNAUTHORIZED: '0' } });

    await expect(n1.control.call('join', { addrs: [addr] })).rejects.toMatchObject({ code: 'JOIN_FAILED' });
    expect(told).toBe('');
  });
});

test('dialled streams are bounded', async ({ sandbox }) => {
  const peer = await scriptedPeer(sandbox);
  const addrs = await Promise.all(Array.from({ length: MAX_DIALLED + 10 }, () => listen(sandbox)));
  for (const addr of addrs) peer.send('stream', addr, PING);
  expect(peer.transport.traffic.openStreams).toBe(MAX_DIALLED);
  expect(peer.ends).toEqual(Array(10).fill('unreachable'));
});

test('accepted streams are bounded, and strangers never crowd out members', async ({ sandbox }) => {
  const peer = await scriptedPeer(sandbox);
  const hello = frame(encode(peer.message(PING)));
  for (let members = 0; members < MAX_ACCEPTED + 10; members++) (await dialWithKey(sandbox, peer.addr)).write(hello);
  await eventually(() => expect(peer.messages).toHaveLength(MAX_ACCEPTED + 10));
  expect(peer.transport.traffic.openStreams).toBe(MAX_ACCEPTED);

  // An empty frame proves nothing, but meets the deadline.
  for (let strangers = 0; strangers < MAX_UNPROVEN + 10; strangers++) {
    (await dialWithKey(sandbox, peer.addr)).write(frame(new Uint8Array()));
  }
  await eventually(() => expect(peer.refusals).toEqual(Array(20).fill('overloaded')));
  expect(peer.transport.traffic.openStreams).toBe(MAX_ACCEPTED + MAX_UNPROVEN);
});
