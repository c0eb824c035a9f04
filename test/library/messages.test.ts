import { getEventListeners, once } from 'node:events';
import { beforeAll, describe, expect, vi } from 'vitest';
import { ForgeError, type ForgeNode } from '../../dist/index.js';
import { eventually } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { engineOf, sharedSandbox, test } from '../support/sandbox.js';

const MIB = 1024 * 1024;
const never = () => new Promise(() => undefined);
const failure = (code: string, mayHaveRun: boolean, says = '') => ({
  code,
  mayHaveRun,
  message: expect.stringContaining(says),
});

describe.for(['node', 'client'])('between members, each a %s with no quorum', (kind) => {
  const sandbox = sharedSandbox();
  let a: ForgeNode;
  let b: ForgeNode;
  const member = async (id: string, settings = {}) => {
    const node = await sandbox[kind]({ id, seeds: [a.addr], ...settings });
    await eventually(() =>
      expect([a.pick('', 9), node.pick('', 9)].flat().filter((each) => [id, 'a'].includes(each.id))).toHaveLength(4),
    );
    return node;
  };

  beforeAll(async () => {
    a = await sandbox[kind]({ id: 'a' });
    b = await member('b', { tags: { role: 'cache' } });
    for (const node of [a, b]) node.handle('echo', (body) => body);
  });

  test.for([
    [undefined],
    [null],
    [''],
    [0],
    [{ nested: [1, 'two', { three: false }] }],
    ['naïve 世界 😀 \ud800 \n\0'],
    [new Uint8Array()],
    [Uint8Array.from({ length: 256 }, (_, byte) => byte)],
  ])('a body comes back as it went: %j', async ([body]) => {
    expect([await a.request('b', 'echo', body), await a.request('a', 'echo', body)]).toStrictEqual([body, body]);
  });

  test('a body may be 1 MiB exactly, and is copied at the call', async () => {
    const bytes = Buffer.alloc(MIB, 'abcdefg');
    const text = '😀'.repeat(MIB / 4 - 1).concat('xx');
    const answers = Promise.all([a.request('b', 'echo', bytes), a.request('b', 'echo', text)]);
    const sent = Buffer.from(bytes);
    bytes.fill(0);
    const [gotBytes, gotText] = await answers;
    expect([sent.equals(gotBytes), gotText === text]).toEqual([true, true]);
  });

  test('a handler is told who asks, and a topic may be any text', async () => {
    using _ = b.handle('__proto__ "é"', (_body, { from }) => from);
    expect(await a.request('b', '__proto__ "é"')).toBe('a');
  });

  test.for([
    ['an unknown member', () => a.request('nobody', 'echo'), failure('UNKNOWN_MEMBER', false, '"nobody"')],
    ['no handler', () => a.request('b', 'nothing'), failure('NO_HANDLER', false, '"nothing" to "b"')],
    [
      'a body over the limit',
      () => a.request('b', 'echo', new Uint8Array(MIB + 1)),
      failure('LIMIT_EXCEEDED', false, '1 MiB'),
    ],
    ['a BigInt', () => a.request('b', 'echo', 1n), failure('INVALID_ARGUMENT', false, 'BigInt')],
    ['a Map', () => a.request('b', 'echo', new Map([[1, 2]])), failure('INVALID_ARGUMENT', false, 'Map')],
    [
      'other typed arrays',
      () => a.broadcast('echo', new Float32Array(1)),
      failure('INVALID_ARGUMENT', false, 'Float32Array'),
    ],
    ['a bad topic', () => a.request('b', 'a\nb'), failure('INVALID_ARGUMENT', false, 'topic')],
    ['a bad option', () => a.request('b', 'echo', 1, { timeout: 5 }), failure('INVALID_ARGUMENT', false, 'timeoutMs')],
  ])('%s is a coded error, and no handler ran', async ([, call, expected]) => {
    const error = await call().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ForgeError);
    expect(error).toMatchObject(expected);
  });

  test.for([
    ['throws', () => JSON.parse('{'), failure('HANDLER_FAILED', true, 'JSON')],
    [
      'rejects with no Error',
      () => Promise.reject(Object.create(null)),
      failure('HANDLER_FAILED', true, 'not an Error'),
    ],
    ['answers with a function', () => never, failure('HANDLER_FAILED', true, 'Function')],
    ['answers with too much', () => 'x'.repeat(MIB), failure('LIMIT_EXCEEDED', true, 'The answer')],
  ])('a handler that %s is a coded error, and may have run', async ([, handler, expected]) => {
    using _ = b.handle('failing', handler);
    await expect(a.request('b', 'failing')).rejects.toMatchObject(expected);
  });

  test('a timeout or a signal ends the wait, and aborts the handler’s signal', async () => {
    const signals = [];
    using _ = b.handle('slow', (_body, { signal }) => never(signals.push(signal)));
    const abort = new AbortController();
    const aborted = a.request('b', 'slow', null, { signal: abort.signal, timeoutMs: 60_000 });
    await eventually(() => expect(signals).toHaveLength(1));
    abort.abort('enough');
    await expect(aborted).rejects.toBe('enough');
    await expect(a.request('b', 'slow', null, { timeoutMs: 300 })).rejects.toMatchObject(failure('TIMEOUT', true));
    await eventually(() => expect(signals.filter(({ reason }) => reason?.code !== 'TIMEOUT')).toEqual([]));
  });

  test('a signal has one listener, however many requests share it, and none afterwards', async () => {
    const { signal } = new AbortController();
    const requests = Array.from({ length: 12 }, () => a.request('b', 'echo', null, { signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(requests);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('a topic has one handler in a process, until that is stopped', async () => {
    const first = b.handle('once', () => 'first');
    expect(() => b.handle('once', never)).toThrow('already');
    first.stop();
    await expect(a.request('b', 'once')).rejects.toMatchObject({ code: 'NO_HANDLER' });
    using _ = b.handle('once', () => 'second');
    first.stop();
    expect(await a.request('b', 'once')).toBe('second');
  });

  test('a broadcast has every member’s answer, or why there is none, and heeds tags', async () => {
    expect(await b.broadcast('echo', 1)).toEqual(['a', 'b'].map((id) => ({ id, value: 1 })));
    expect(await a.broadcast('echo', 2, { tags: { role: 'cache' } })).toEqual([{ id: 'b', value: 2 }]);
    expect(await a.broadcast('echo', 3, { tags: { role: 'none' } })).toEqual([]);
    using _ = b.handle('silent', never);
    expect(await a.broadcast('silent', 4, { timeoutMs: 2000 })).toMatchObject([
      { id: 'a', error: failure('NO_HANDLER', false) },
      { id: 'b', error: failure('TIMEOUT', true, '"b"') },
    ]);
  });

  test('a slow handler holds up only its own callers, and what is past the limit is refused', async () => {
    const gate = new AbortController();
    const opened = once(gate.signal, 'abort');
    const handler = vi.fn((body) => opened.then(() => body));
    using _ = b.handle('held', handler);
    const ask = (n) => a.request('b', 'held', n, { timeoutMs: 100_000 });
    const calls = Array.from({ length: 9999 }, (_, n) => ask(n));
    await eventually(() => expect(handler).toHaveBeenCalledTimes(1024));
    expect(await a.request('b', 'echo', 'through')).toBe('through');
    await expect(a.request('b', 'held', 0, { timeoutMs: 50 })).rejects.toMatchObject(failure('TIMEOUT', false));
    expect(handler).toHaveBeenCalledTimes(1024);

    calls.push(ask(9999));
    await expect(ask(0)).rejects.toMatchObject(failure('LIMIT_EXCEEDED', false, '10000'));
    gate.abort();
    expect((await Promise.all(calls)).filter((answer, n) => answer !== n)).toEqual([]);
  });

  test('a stop lets the messages under way finish, in both directions', async () => {
    const c = await member('c');
    let stopping: Promise<void>;
    c.handle('last', async () => {
      stopping = c.stop();
      return c.request('b', 'echo', 'done');
    });
    expect(await a.request('c', 'last')).toBe('done');
    await stopping;
    await expect(c.request('b', 'echo')).rejects.toMatchObject(failure('STOPPED', false));
    await expect(a.request('c', 'last')).rejects.toMatchObject({ mayHaveRun: false });
    if (kind === 'client') await sandbox.daemonOf(c).process.end();
  });

  test.runIf(kind === 'node')('they go on after the network actor has been restarted', async () => {
    const { network } = engineOf(b).actors;
    using _ = b.handle('fatal', () => network.client.worker.terminate().then(never));
    await expect(a.request('b', 'fatal')).rejects.toMatchObject({ mayHaveRun: true });
    await eventually(async () =>
      expect([await a.request('b', 'echo', 1), await b.request('a', 'echo', 2)]).toEqual([1, 2]),
    );
  });

  test('a member that dies fails what it had been sent, and is then asked nothing', async () => {
    const program = sandbox.script(`import { startNode } from 'forge-cluster';
      const node = await startNode(${JSON.stringify({ ...sandbox.defaults, id: 'dying', seeds: [a.addr] })});
      node.handle('die', () => process.kill(process.pid, 'SIGKILL'));
      console.log('ready');`);
    await program.printed('ready');
    await eventually(() => expect(a.pick('', 9).map(({ id }) => id)).toContain('dying'));
    await expect(a.request('dying', 'die')).rejects.toMatchObject({
      code: expect.stringMatching(/^MEMBER_/),
      mayHaveRun: true,
    });
    await eventually(() => expect(a.request('dying', 'die')).rejects.toMatchObject(failure('MEMBER_DEAD', false)));
    expect((await a.broadcast('echo')).map(({ id }) => id)).not.toContain('dying');
  });

  test.runIf(kind === 'client')('forge-cli broadcast prints each answer, and exits 1 if one is missing', async () => {
    const daemon = sandbox.daemonOf(a);
    using _ = b.handle('bytes', () => Uint8Array.of(1, 2, 3));
    expect(await daemon.json('broadcast', 'echo', 'null')).toEqual(['a', 'b'].map((id) => ({ id, value: null })));
    expect(await daemon.cli('broadcast', 'echo', '"\\u001b[2J\\u202e"', '--tag', 'role=cache')).toMatchObject({
      code: 0,
      stdout: 'b  "\\u001b[2J\\u202e"\n',
    });
    expect(await daemon.cli('broadcast', 'bytes')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^a {2}NO_HANDLER: .*\nb {2}bytes in base64: AQID\n$/),
    });
    using _silent = b.handle('never', never);
    expect(await daemon.cli('broadcast', 'never')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('b  TIMEOUT'),
    });
    expectFailure(await daemon.cli('broadcast', 'echo', 'hello'), 2, 'INVALID_ARGUMENT', 'must be JSON');
  });
});
