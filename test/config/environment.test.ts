import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { resolveConfig } from '../../dist/config/config.js';
import { variableOf } from '../../dist/config/environment.js';
import { KINDS } from '../../dist/config/gen/kinds.js';
import { readSource } from '../../dist/config/source.js';
import { optionsFromEnv } from '../../dist/index.js';
import { generateKey } from '../../dist/wire/keys.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

const refusal = (says: string) =>
  expect.objectContaining({ code: 'CONFIG_INVALID', message: expect.stringContaining(says) });

test('variables give the options that a program would write', () => {
  const env = {
    FORGE_ID: '007',
    FORGE_HTTP: ':7980',
    FORGE_SEEDS: 'a, b:1',
    FORGE_TAGS: 'role=api, note=a=b',
    FORGE_KEY_FILE: 'cluster.key',
    FORGE_LOG_LEVEL: '',
    FORGE_DETECTOR_THRESHOLD: '9.5',
    FORGE_REAP_AFTER_MS: '2h',
    FORGE_QUORUM_VOTERS: '["a,b", "c"]',
    FORGE_QUORUM_PASSWORD: ' 123 \n',
    FORGE_QUORUM_TLS_CA_FILE: '/ca.pem',
    HOME: '/home',
  };
  expect(optionsFromEnv(env)).toEqual({
    id: '007',
    http: ':7980',
    seeds: ['a', 'b:1'],
    tags: { role: 'api', note: 'a=b' },
    keyFile: join(process.cwd(), 'cluster.key'),
    detector: { threshold: 9.5 },
    reapAfterMs: 7_200_000,
    quorum: { voters: ['a,b', 'c'], password: ' 123 ', tls: { caFile: '/ca.pem' } },
  });
  expect(optionsFromEnv({ FORGE_TAGS: 'a=1 b=two words' })).toEqual({ tags: { a: '1', b: 'two words' } });
  expect(optionsFromEnv({ FORGE_TAGS: '{"zones": "a,b"}' })).toEqual({ tags: { zones: 'a,b' } });
});

test('every setting has a variable of its own, and a row in the manual', () => {
  const keys = Object.keys(KINDS);
  const page = readFileSync(join(ROOT, 'docs/configuration.md'), 'utf8');
  expect(new Set(keys.map(variableOf)).size).toBe(keys.length);
  expect(keys.filter((key) => !page.includes(`\`${key.replace('quorum.', '')}\``))).toEqual([]);
});

test.for([
  ['FORGE_SEED', 'FORGE_SEEDS'],
  ['FORGE_KEY', 'FORGE_KEYS'],
  ['FORGE_BNID', 'FORGE_BIND'],
  ['FORGE_DATADIR', 'FORGE_DATA_DIR'],
  ['FORGE_ADVERTIZE', 'FORGE_ADVERTISE'],
  ['FORGE_VOTERS', 'FORGE_QUORUM_VOTERS'],
  ['FORGE_REAP_AFTER', 'FORGE_REAP_AFTER_MS'],
  ['FORGE_POSTGRES_URL', 'FORGE_QUORUM_POSTGRES'],
  ['FORGE_HTTP_PORT', 'FORGE_HTTP'],
  ['FORGE_QUORUM', 'FORGE_QUORUM_VOTERS or FORGE_QUORUM_POSTGRES or FORGE_QUORUM_ETCD'],
  ['FORGE_CONFG', 'FORGE_CONFIG'],
])('%s is named as a near miss of %s', ([variable, meant]) => {
  const says = `${variable}: it is not a setting: did you mean ${meant}?`;
  expect(() => optionsFromEnv({ [variable]: '7980' })).toThrow(refusal(says));
});

test('what Kubernetes, lease run and other programs set is no near miss', () => {
  const links = ['FORGE', 'FORGE_HTTP', 'FORGE_CLUSTER', 'FORGE_QUORUM'].flatMap((service) => [
    [`${service}_PORT`, 'tcp://10.0.0.1:7946'],
    ...['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_GOSSIP_UDP', 'PORT_7946_UDP', 'PORT_7946_TCP_ADDR'].map(
      (name) => [`${service}_${name}`, '1'],
    ),
  ]);
  const others = ['LEASE', 'LEASE_RUN', 'FENCING_TOKEN', 'CONFIG', 'CLUSTER_VERSION', 'API_KEY', 'UID', 'BIN', 'HOME'];
  const env = Object.fromEntries([...links, ...others.map((name) => [`FORGE_${name}`, '1'])]);
  expect(optionsFromEnv(env)).toEqual({});
});

test('a variable overrides one key of a group, and the other way to give its secret', ({ sandbox }) => {
  const key = generateKey();
  const quorum = { postgres: 'postgres://me@db/app', passwordFile: 'missing', heartbeatMs: 50 };
  const file = sandbox.write('node.json', JSON.stringify({ keys: [generateKey()], quorum }));
  const load = (env) => resolveConfig(readSource(file, { FORGE_QUORUM_PASSWORD: 'pw', ...env }));
  expect(load({ FORGE_KEY_FILE: sandbox.write('cluster.key', key) })).toMatchObject({
    keys: [key],
    quorum: { heartbeatMs: 50, url: 'postgres://me@db/app?password=pw' },
  });
  expect(() => load({ FORGE_QUORUM_EVICT_AFTER_MS: 'soon' })).toThrow(/^FORGE_QUORUM_EVICT_AFTER_MS: "quorum.evict/);
  expect(() => load({ FORGE_QUORUM_VOTERS: 'a' })).toThrow(/node.json, FORGE_QUORUM_PASSWORD, FORGE_QUORUM_VOTERS: /);
});

test('a daemon, forge-cli and connect need no file when the environment has the settings', async ({ sandbox }) => {
  const env = { FORGE_ID: 'a', FORGE_BIND: '127.0.0.1:0', FORGE_QUORUM_VOTERS: 'a', FORGE_TAGS: 'role=api' };
  const run = (args, given = env) => sandbox.run(args, { env: given, cwd: sandbox.dir });
  const cli = join(ROOT, 'dist/cli.js');
  const daemon = run([cli, 'agent']);
  await expect.poll(() => daemon.stdout).toContain('"ready"');
  expect(JSON.parse((await run([cli, 'node', 'ls', '--json']).exited).stdout)).toMatchObject([
    { tags: { role: 'api' } },
  ]);
  const script = `const node = await (await import(${JSON.stringify(join(ROOT, 'dist/index.js'))})).connect();
    console.log((await node.acquireLease('job')).name);
    await node.stop();`;
  expect(await run(['--input-type=module', '--eval', script]).exited).toMatchObject({ code: 0, stdout: 'job\n' });

  // A file that is named must be there, and so must the usual one if nothing stands in for it.
  for (const missing of [run([cli, 'agent', '--config', 'node.json']), run([cli, 'agent'], {})])
    expect(await missing.exited).toMatchObject({ code: 2, stderr: expect.stringContaining('there is no such file') });
});
