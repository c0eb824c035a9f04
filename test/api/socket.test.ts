import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { beforeAll, expect, test } from 'vitest';
import { isPublic, OPERATIONS } from '../../dist/api/operations.js';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { eventually } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { hasRoster, LONG } from '../support/quorum.js';
import { Sandbox, sharedSandbox } from '../support/sandbox.js';

const openapi = JSON.parse(readFileSync(join(ROOT, 'openapi.json'), 'utf8'));
const ajv = new Ajv2020({ strict: false });
const expectToFit = (value, schema) =>
  expect(ajv.validate({ ...schema, components: openapi.components }, value) || ajv.errors, JSON.stringify(value)).toBe(
    true,
  );

const sandbox = sharedSandbox();
const n1 = sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } });

function open(method: string, path: string, body?: string) {
  return request({ socketPath: controlSocketOf(n1.dataDir), method, path, agent: false })
    .on('error', () => undefined)
    .end(body);
}

async function send(method: string, path: string, body?: string) {
  const [response] = await once(open(method, path, body), 'response');
  return { status: response.statusCode, answer: await json(response) };
}

/** Calls an operation as openapi.json says to, and checks both sides against it. */
async function call(name: string, input = {}) {
  const { get, post } = openapi.paths[`/v1/${name}`];
  if (post) expectToFit(input, post.requestBody.content['application/json'].schema);
  const { status, answer } = await (get
    ? send('GET', `/v1/${name}?${new URLSearchParams(input)}`)
    : send('POST', `/v1/${name}`, JSON.stringify(input)));
  const response = status === 200 ? (get ?? post).responses[200] : openapi.components.responses.Failure;
  expectToFit(answer, response.content['application/json'].schema);
  return status === 200 ? answer : { status, ...answer };
}

beforeAll(async () => {
  await n1.start();
  const peer = await sandbox.node({ id: 'peer', seeds: [n1.addr], quorum: n1.settings.quorum });
  peer.handle('echo', (body) => body);
  await peer.shards('rooms', { count: 2, handle: () => undefined }).ready();
  await peer.acquireLease('held', LONG);
  await hasRoster(n1, ['n1', 'peer']);
});

test('openapi.json is valid, and has every operation that is on the socket', async () => {
  expect(await new Validator().validate(structuredClone(openapi))).toEqual({ valid: true });
  const names = [...Object.keys(OPERATIONS).filter(isPublic), 'events', 'session'];
  expect(Object.keys(openapi.paths).sort()).toEqual(names.map((name) => `/v1/${name}`).sort());
});

test('whatever reads gives what openapi.json says', async () => {
  const reads = Object.keys(OPERATIONS).filter((name) => isPublic(name) && OPERATIONS[name].isReading);
  const inputs = { explain: { id: 'peer' }, holdings: { id: 'peer' }, lease: { name: 'held' } };
  expect(reads.length).toBeGreaterThan(10);
  for (const name of reads) expect((await call(name, inputs[name])).status, name).toBeUndefined();
});

test.for([
  ['GET', '/members', undefined, 404, 'NOT_FOUND'],
  ['POST', '/v1/renew', '{}', 404, 'NOT_FOUND'],
  ['GET', '/v1/leave', undefined, 400, 'INVALID_ARGUMENT'],
  ['POST', '/v1/cordon?id=n1', undefined, 400, 'INVALID_ARGUMENT'],
  ['POST', '/v1/cordon', 'id=n1', 400, 'INVALID_ARGUMENT'],
  ['POST', '/v1/cordon', '{"id":"nobody"}', 404, 'UNKNOWN_MEMBER'],
  ['POST', '/v1/cordon', ' '.repeat(200_000), 422, 'LIMIT_EXCEEDED'],
  ['POST', '/v1/renewLease', '{"name":"held","claim":"mine.60000","token":1}', 400, 'INVALID_ARGUMENT'],
  ['POST', '/v1/request', '{"id":"peer","topic":"echo","body":1,"bytes":""}', 400, 'INVALID_ARGUMENT'],
])('%s %s is refused: case %#', async ([method, path, body, status, code]) => {
  expect(await send(method, path, body)).toMatchObject({ status, answer: { code } });
});

test('events begin with a snapshot, and each change is in it or follows it', async () => {
  let turn = 0;
  const changing = (async () => {
    while (turn < 60) await call('editTags', { set: { turn: String(++turn) } });
  })();
  await eventually(() => expect(turn).toBeGreaterThan(2));
  const turns = [];
  for await (const event of n1.control.events()) {
    expectToFit(event, openapi.paths['/v1/events'].get.responses[200].content['application/x-ndjson'].schema);
    if (turns.length === 0)
      expect(event).toMatchObject({
        event: 'snapshot',
        joined: true,
        leader: { leader: 'n1' },
        roster: { members: [{ id: 'n1' }, { id: 'peer' }] },
      });
    const own = (event.members ?? [event]).find(({ id }) => id === 'n1');
    if (own && turns.push(Number(own.tags.turn)) && turns.at(-1) === 60) break;
  }
  await changing;
  expect(turns).toEqual(turns.map((_, index) => turns[0] + index));
});

test('a lease is acquired, renewed and released, and a wait ends with its time or its caller', async () => {
  const waiters = (count) =>
    eventually(async () => expect((await call('lease', { name: 'job' })).waiterCount).toBe(count));
  const lease = await call('acquireLease', { name: 'job', ...LONG });
  expect(await call('renewLease', lease)).toEqual({ validForMs: 49_090 });
  for (const waitMs of [0, 100])
    expect(await call('acquireLease', { name: 'job', waitMs })).toMatchObject({ status: 409, code: 'LEASE_HELD' });
  const quitter = open('POST', '/v1/acquireLease', '{"name":"job"}');
  await waiters(1);
  quitter.destroy();
  await waiters(0);

  const next = call('acquireLease', { name: 'job', ttlMs: 500 });
  expect(await call('releaseLease', lease)).toBeNull();
  expect((await next).token).toBeGreaterThan(lease.token);
  expect(await call('renewLease', lease)).toMatchObject({ status: 409, code: 'LEASE_LOST' });
  // The daemon renews it for nobody.
  await n1.logged({ event: 'lease', token: (await next).token, reason: 'lost' });
  await call('releaseLease', await call('acquireLease', { name: 'job' }));
});

test('messages carry JSON or bytes', async () => {
  const echo = { id: 'peer', topic: 'echo' };
  const bytes = Buffer.alloc(2 ** 20, 0xfe).toString('base64');
  expect(await call('request', { ...echo, body: [null] })).toEqual({ value: [null] });
  expect(await call('request', echo)).toEqual({});
  expect((await call('request', { ...echo, bytes })).bytes === bytes).toBe(true);
  expect(await call('request', { ...echo, id: 'n1' })).toMatchObject({
    status: 404,
    code: 'NO_HANDLER',
    mayHaveRun: false,
  });
  expect(await call('broadcast', { topic: 'echo', body: 1 })).toMatchObject([
    { id: 'n1', error: { code: 'NO_HANDLER' } },
    { id: 'peer', value: 1 },
  ]);
});

test('an answer that is too deep to be written is an error, and no crash', async () => {
  const script = `${Sandbox.connecting(n1)}
    node.handle('deep', () => JSON.parse('['.repeat(8000) + ']'.repeat(8000)));
    console.log((await node.members()).length);`;
  await sandbox.script(script, { nodeFlags: ['--stack-size=4000'] }).printed('2');
  const { status, value } = await call('request', { id: 'n1', topic: 'deep' });
  // Node 26 can write any depth.
  expect(Number.parseInt(process.versions.node, 10) >= 26 ? Array.isArray(value) : status === 500).toBe(true);
});

test('a lease outlives a crash of the daemon', async () => {
  const lease = await call('acquireLease', { name: 'lasting', ...LONG });
  await n1.process.end('SIGKILL');
  await n1.start();
  await eventually(async () => expect(await call('renewLease', lease)).toHaveProperty('validForMs'));
  expect(await call('acquireLease', { name: 'lasting', waitMs: 500 })).toMatchObject({ code: 'LEASE_HELD' });
});
