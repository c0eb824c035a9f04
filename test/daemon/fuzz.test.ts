import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { isPublic, OPERATIONS } from '../../dist/api/operations.js';
import { userKey } from '../../dist/config/user-key.js';
import { encode } from '../../dist/wire/codec.js';
import { DatagramCipher } from '../../dist/wire/datagram-cipher.js';
import { frame } from '../../dist/wire/frames.js';
import { eventually } from '../support/eventually.js';
import { dial, dialWithKey, hungUp, scriptedPeer } from '../support/peer.js';
import { engineOf, test } from '../support/sandbox.js';
import { damaged, message } from '../wire/messages.js';

const seed = Number(process.env.FUZZ_SEED ?? 1);
const HTTP_REQUEST = Buffer.from('GET / HTTP/1.1\r\nHost: node\r\n\r\n');

describe.concurrent(`fuzzed with FUZZ_SEED=${seed}`, () => {
  // The messages are from random clusters, so none is acted on, and no damaged address is ever dialled.
  test('a port refuses and counts, while heartbeats go on', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    const witness = await sandbox.node({ id: 'b', seeds: [node.addr] });
    await Promise.all([node.joined(), witness.joined()]);
    const events = [];
    for (const each of [node, witness]) each.on('event', (event) => events.push(event));
    const peer = await scriptedPeer(sandbox);
    const cipher = new DatagramCipher([userKey()]);

    for (const bytes of fc.sample(damaged(message.map(encode)), { seed, numRuns: 1000 })) {
      await peer.sendRaw(node.addr, bytes);
      await peer.sendRaw(node.addr, cipher.encrypt(bytes));
    }
    const frames = fc
      .array(message, { minLength: 1, maxLength: 2 })
      .map((all) => Buffer.concat(all.map(encode).map(frame)));
    for (const bytes of [HTTP_REQUEST, ...fc.sample(damaged(frames), { seed, numRuns: 200 })]) {
      for (const open of [dial, dialWithKey]) await hungUp((await open(sandbox, node.addr)).end(bytes));
    }

    const { dropped } = await engineOf(node).call('traffic');
    expect(Object.keys(dropped)).toEqual(
      expect.arrayContaining(['oversized', 'malformed', 'version', 'unauthenticated']),
    );
    await witness.setTags({ still: 'here' });
    await eventually(async () =>
      expect(await node.members()).toMatchObject([{ id: 'a' }, { tags: { still: 'here' } }]),
    );
    expect(events.filter(({ code, status = 'ALIVE' }) => code === 'ACTOR_RESTARTED' || status !== 'ALIVE')).toEqual([]);
    expect(events.filter(({ code }) => code === 'BAD_TRAFFIC').length).toBeLessThanOrEqual(2);
  });

  test('the control socket answers bad requests with coded errors, and the node goes on', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1);
    const ask = async (bytes: Uint8Array | string) => {
      const socket = await dial(sandbox, join(n1.dataDir, 'sockets/control.sock'));
      return hungUp(socket.end(bytes));
    };
    const post = (name: string, body: string) =>
      `POST /v1/${name} HTTP/1.1\r\nHost: node\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
    // `leave` would end the test, and `join` would dial whatever a random string resolves to.
    const name = fc.constantFrom(
      ...Object.keys(OPERATIONS).filter((call) => call !== 'leave' && call !== 'join'),
      'constructor',
    );
    const field = fc.constantFrom('id', 'reason', 'tags', 'set', 'remove', 'ready', 'type');
    const value = fc.oneof(fc.constantFrom('n1', {}, []), fc.jsonValue({ maxDepth: 2 }));
    const args = fc.oneof(value, fc.dictionary(field, value, { maxKeys: 2 }));
    const call = fc.tuple(name, args);

    for (const [method, values] of fc.sample(call, { seed, numRuns: 400 })) {
      const error = await n1.control.call(method, values).then(
        () => undefined,
        (error) => error,
      );
      const codes = [undefined, 'INVALID_ARGUMENT', 'UNKNOWN_MEMBER', 'MEMBER_NOT_DEAD', 'QUORUM_OFF'];
      expect(error?.code, `${method} ${JSON.stringify(values)}: ${error}`).toBeOneOf(
        isPublic(method) ? codes : ['NOT_FOUND'],
      );
    }
    const request = call.map(([method, values]) => Buffer.from(post(method, JSON.stringify(values))));
    for (const bytes of fc.sample(damaged(request), { seed, numRuns: 300 })) await ask(bytes);
    await ask(post('editTags', '['.repeat(60_000) + ']'.repeat(60_000)));
    await expect(n1.control.call('cordon', { id: 'x'.repeat(128 * 1024) })).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
    });

    expect(await n1.members()).toMatchObject([{ id: 'n1', status: 'ALIVE' }]);
    expect(n1.events({ code: 'ACTOR_RESTARTED' })).toEqual([]);
  });
});
