import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { Client } from '../../dist/api/client.js';
import { encodeItem, readItems } from '../../dist/api/session/items.js';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { frame } from '../../dist/wire/frames.js';
import { eventually, throughout } from '../support/eventually.js';
import { hungUp } from '../support/peer.js';
import { hasStatus, LONG } from '../support/quorum.js';
import { engineOf, type Sandbox, test } from '../support/sandbox.js';

async function soleVoter(sandbox: Sandbox) {
  const node = await sandbox.node({ id: 'n1', dataDir: sandbox.dir, quorum: { voters: ['n1'] } });
  await hasStatus(node, { quorate: true });
  return node;
}

/** A session that is spoken by hand. */
async function session(sandbox: Sandbox, id: string, kind = 'library') {
  const socket = await new Client(sandbox.dir).openSession(id, kind);
  const items = [];
  let serials = 0;
  sandbox.defer(() => socket.destroy());
  readItems(socket.setTimeout(0), 2 ** 20, (item) => items.push(item), expect.unreachable);
  const call = (asked: object) => {
    const serial = ++serials;
    socket.write(encodeItem({ type: 'call', serial, call: asked }));
    return eventually(() => items.find((item) => item.serial === serial).outcome);
  };
  const acquire = (name: string) =>
    call({ type: 'acquire', claims: [{ name, claim: `${id}.1`, ...LONG }], sentAtMs: 0 });
  return { socket, items, call, acquire };
}

describe.concurrent('a session', () => {
  test('cannot use another’s claim, or a call that is the node’s own', async ({ sandbox }) => {
    const node = await soleVoter(sandbox);
    const [first, second] = [await session(sandbox, 'first'), await session(sandbox, 'second')];
    const [{ token }] = (await first.acquire('job')).value.verdicts;
    for (const type of ['renew', 'release'])
      expect(await second.call({ type, claims: [{ name: 'job', claim: 'first.1', token }] })).toMatchObject({
        failure: { code: 'INVALID_ARGUMENT' },
      });
    for (const type of ['releaseSession', 'setKeys', 'constructor'])
      expect(await second.call({ type, session: 'first' })).toMatchObject({ failure: { code: 'NOT_SUPPORTED' } });
    expect((await node.quorum.lease('job')).held.token).toBe(token);
  });

  test('loses its leases when it hangs up, but not if it is a command’s, or was cut off', async ({ sandbox }) => {
    const node = await soleVoter(sandbox);
    const [library, command, hung] = [
      await session(sandbox, 'a'),
      await session(sandbox, 'b', 'command'),
      await session(sandbox, 'c'),
    ];
    for (const [name, each] of Object.entries({ library, command, hung })) await each.acquire(name);
    const held = async () => expect((await node.quorum.leases()).map(({ name }) => name)).toEqual(['command', 'hung']);
    command.socket.destroy();
    library.socket.destroy();
    await eventually(held);

    hung.socket.pause();
    const warning = { event: 'warning', code: 'BAD_TRAFFIC', message: 'x'.repeat(100_000) };
    for (let count = 0; count < 100; count++) engineOf(node).sessions.publish(warning);
    await once(hung.socket.resume(), 'close');
    await throughout(300, held);
  });

  test('of another protocol is told so', async ({ sandbox }) => {
    await soleVoter(sandbox);
    const headers = { connection: 'upgrade', upgrade: 'forge-session/0' };
    const [response] = await once(
      request({ socketPath: controlSocketOf(sandbox.dir), path: '/v1/session', headers }).end(),
      'response',
    );
    expect(await json(response)).toMatchObject({ code: 'NOT_SUPPORTED' });
  });

  test('that talks nonsense harms nobody', async ({ sandbox }) => {
    const node = await soleVoter(sandbox);
    const value = fc.oneof(fc.constantFrom('n1', 0, 1, -1, [], {}, null, true), fc.jsonValue({ maxDepth: 2 }));
    const shaped = (types: string[], fields: string[], inner = value) =>
      fc
        .tuple(fc.constantFrom(...types), fc.dictionary(fc.constantFrom(...fields), inner))
        .map(([type, rest]) => ({ ...rest, type }));
    const call = shaped(
      ['acquire', 'renew', 'syncShards', 'watchLeases', 'cordon', 'members'],
      ['claims', 'names', 'group', 'id', 'sentAtMs'],
    );
    const item = shaped(
      ['call', 'emit', 'figures', 'frame', 'other'],
      ['serial', 'call', 'event', 'figures', 'frame'],
      fc.oneof(value, call),
    );
    const packet = shaped(
      ['request', 'answer', 'cancel', 'part', 'topic', 'mark', 'ack', 'hello', 'bye'],
      ['id', 'topic', 'member', 'tags', 'failure', 'bytes', 'isBroadcast'],
    ).map((fields) => ({ id: 1, topic: 't', body: 0, ...fields }));
    const text = fc.oneof(
      fc
        .oneof(
          item,
          value,
          call.map((asked) => ({ type: 'call', serial: 1, call: asked })),
        )
        .map((json) => `j${JSON.stringify(json)}`),
      fc.oneof(fc.array(packet, { maxLength: 4 }), value).map((json) => `p${JSON.stringify(json)}\n`),
      fc.string(),
    );
    for (const texts of fc.sample(fc.array(text, { minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 600 })) {
      const { socket } = await session(sandbox, 'fuzzer');
      await hungUp(socket.end(Buffer.concat(texts.map((each) => frame(Buffer.from(each))))));
    }
    await using _ = node.handle('echo', (body) => body);
    expect(await node.withLease('job', () => node.request('n1', 'echo', 1))).toBe(1);
  });
});
