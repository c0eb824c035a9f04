import { execFileSync, spawn } from 'node:child_process';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolveConfig } from '../../dist/config/config.js';
import { readSource } from '../../dist/config/source.js';
import { generateKey } from '../../dist/wire/keys.js';
import { ROOT } from '../support/program.js';
import { sharedSandbox } from '../support/sandbox.js';

const sandbox = sharedSandbox();
const [KEY, OTHER_KEY] = [generateKey(), generateKey()];

function load(content: string | Uint8Array | object, env = {}) {
  const isFile = typeof content === 'string' || content instanceof Uint8Array;
  return resolveConfig(readSource(sandbox.write('node.json', isFile ? content : JSON.stringify(content)), env));
}

const refusal = (says: string) =>
  expect.objectContaining({ code: 'CONFIG_INVALID', message: expect.stringContaining(says) });

test('{} is a whole configuration', () => {
  expect(load('{}')).toMatchObject({
    id: hostname(),
    cluster: 'forge',
    bind: { host: '127.0.0.1', port: 7946 },
    dataDir: join(sandbox.dir, '.forge', hostname()),
    logLevel: 'info',
    membership: { detector: { threshold: 8, windowSize: 100 }, suspectTimeoutMs: 10_000, majorityGraceMs: 4000 },
  });
});

test('the node.json that is shipped is valid', () => {
  expect(resolveConfig(readSource(join(ROOT, 'node.json'), {})).id).toBe('n1');
});

describe('as people save it', () => {
  const clean = `{\n  "id": "né",\n  "seeds": ["db:7946"],\n  "keys": ["${KEY}"]\n}\n`;

  test.for([
    ['a byte-order mark', `\ufeff${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['comments', `// The first node.\n${clean.replace(',', ', /* not "n2" */')}`],
    ['trailing commas', clean.replace('"]\n', '",],\n')],
    ['a seed without a port', clean.replace(':7946', '')],
    ['a seed with spaces around it', clean.replace('db:7946', ' db:7946 ')],
    ['a key with a trailing newline', clean.replace(KEY, `${KEY}\\n`)],
  ])('with %s, it means the same', ([, text]) => {
    expect(text).not.toBe(clean);
    expect(load(text)).toEqual(load(clean));
  });

  test('a key file may have a byte-order mark, CRLF, comments and blank lines', () => {
    sandbox.write('cluster.key', `\ufeff${KEY}\r\n\r\n# The old one:\r\n${OTHER_KEY}\r\n`);
    expect(load({ keyFile: 'cluster.key' }).keys).toEqual([KEY, OTHER_KEY]);
  });
});

test('the environment overrides the file, and is named when it is at fault', () => {
  const env = {
    FORGE_ID: 'n2',
    FORGE_SEEDS: 'a, b:1',
    FORGE_KEYS: `${KEY}\n`,
    FORGE_BIND: '[::1]:0',
    FORGE_ADVERTISE: '',
  };
  expect(load({ id: 'n1', keyFile: 'missing.key' }, env)).toMatchObject({
    id: 'n2',
    seeds: ['a:7946', 'b:1'],
    keys: [KEY],
    bind: { host: '::1', port: 0 },
  });
  expect(() => load({}, { FORGE_BIND: '7946' })).toThrow(refusal('FORGE_BIND: "bind" must be host:port'));
});

test.for([
  [{ reapAfterMs: '10000' }, { reapAfterMs: 10_000 }],
  [{ reapAfterMs: ' 10s ' }, { reapAfterMs: 10_000 }],
  [{ gossip: { intervalMs: '1.1 s', fanout: '2' } }, { gossip: { intervalMs: 1100, fanout: 2 } }],
  [{ detector: { minStdDevMs: '0.5ms' } }, { detector: { minStdDevMs: 0.5 } }],
  [{ seeds: 'a:1' }, { seeds: ['a:1'] }],
  [{ seeds: '[::1]:1, b' }, { seeds: ['[::1]:1', 'b:7946'] }],
  [{ seeds: ['a:1,b:2', 'c:3'] }, { seeds: ['a:1', 'b:2', 'c:3'] }],
  [{ seeds: [':7947', 'fd77:3::2'] }, { seeds: ['127.0.0.1:7947', '[fd77:3::2]:7946'] }],
  [{ keys: KEY }, { keys: [KEY] }],
  [
    { id: 1, quorum: { voters: [1, 2, 3] } },
    { id: '1', quorum: { voters: ['1', '2', '3'] } },
  ],
  [{ tags: { rack: 7, spot: false } }, { tags: { rack: '7', spot: 'false' } }],
  [
    '{ "tags": { "v": 1.10, "n": 12345678901234567890 }, "reapAfterMs": 1e4 }',
    { tags: { v: '1.10', n: '12345678901234567890' }, reapAfterMs: 10_000 },
  ],
  [{ advertise: ':8000' }, { advertise: '127.0.0.1:8000' }],
  [
    { bind: ':7946', http: ':7980', advertise: '10.0.0.1', keys: [KEY] },
    { bind: '0.0.0.0:7946', http: '0.0.0.0:7980', advertise: '10.0.0.1', keys: [KEY] },
  ],
  [
    { bind: ':7946', http: ':7980', advertise: 'fd77:3::a:7946', keys: [KEY] },
    { bind: '[::]:7946', http: '[::]:7980', advertise: '[fd77:3::a:7946]', keys: [KEY] },
  ],
])('%j is taken as meant', ([plain, exact]) => {
  expect(load(plain)).toEqual(load(exact));
});

test('a tag may have a name that every object has', () => {
  expect(load({ tags: { constructor: 'a', prototype: 'b' } }).tags).toEqual({ constructor: 'a', prototype: 'b' });
});

test('tags in a Map are refused, not taken for none', () => {
  const source = { values: { tags: new Map([['zone', 'a']]) }, baseDir: sandbox.dir, originOf: () => 'startNode' };
  expect(() => resolveConfig(source)).toThrow(refusal('"tags" must be an object'));
});

test('an id never leads out of .forge', () => {
  expect(load({ id: '../..' }).dataDir).toBe(join(sandbox.dir, '.forge', '%2E.%2F..'));
});

test.for([
  ['a missing comma', '{\r\n  "id": "n1"\r\n  "seeds": []\r\n}', 'node.json:3:3: comma expected'],
  ['curly quotes', '{ “id”: “n1” }', 'straight double quotes'],
  ['a key set twice', '{ "id": "a", "id": "b" }', '"id" is set twice'],
  ['a list', '[]', 'one object'],
  ['nothing', '', 'it is empty'],
  ['Latin-1', Buffer.from('{ "id": "né" }', 'latin1'), 'Save it as UTF-8'],
  ['UTF-16', Buffer.from('\ufeff{}', 'utf16le'), 'Save it as UTF-8'],
  ['over 1 MiB', ' '.repeat(2 ** 20 + 1), '1 MiB'],
  ['endless nesting', '['.repeat(100_000), 'nested'],
  ['a misspelt key', { detector: { treshold: 9 } }, '"detector.treshold" is not a setting: did you mean "threshold"?'],
  ['a duration in no known unit', { reapAfterMs: '1 aeon' }, '"reapAfterMs" must be a number of milliseconds, or a'],
  ['a number with a comma', { reapAfterMs: '10,000' }, '"reapAfterMs" must be a number of milliseconds'],
  ['an empty duration', { majorityGraceMs: '' }, '"majorityGraceMs" must be a number of milliseconds'],
  ['a count with a unit', { gossip: { fanout: '3s' } }, '"gossip.fanout" must be a number'],
  ['a tag with no value', { tags: 'api' }, '"tags" must be pairs such as'],
  ['a URL with a password as a seed', { seeds: 'postgres://me:pw@db/app' }, 'and not a URL.'],
  ['a list as a tag', { tags: { rack: [7] } }, '"tags" need text as the value of "rack"'],
  ['a seed whose brackets were forgotten', { seeds: ['fd77::2:7946'] }, '"seeds[0]" must be host:port'],
  ['every interface without a key', { bind: ':7946', advertise: '10.0.0.1' }, 'forge-cli keygen'],
  ['IPv6 advertised and IPv4 bound', { bind: '0.0.0.0', advertise: 'fd77::2', keys: [KEY] }, '"bind" is IPv4'],
  ['IPv4 advertised and IPv6 bound', { bind: '::1', advertise: '127.0.0.1' }, '"bind" is IPv6'],
  ['tags in a list', { tags: ['a'] }, '"tags" must be an object'],
  ['voters in place of the quorum', { quorum: ['n1'] }, '"quorum" must be an object'],
  ['an empty list as a group of settings', { gossip: [] }, '"gossip" must be an object'],
  ['a setting that is null', { gossip: null }, '"gossip" must be an object'],
  ['an empty name', { '': 1 }, '"" is not a setting'],
  ['a name that every object has', { constructor: 1 }, '"constructor" is not a setting'],
  ['a fraction of a count', { gossip: { fanout: 1.5 } }, '"gossip.fanout" must be a whole number'],
  ['an object as the id', { id: { toString: 1 } }, '"id" must be'],
  ['a port out of range', { seeds: ['a:1', 'b:65536'] }, '"seeds[1]" must be host:port'],
  ['an open address without a key', { bind: '10.0.0.1' }, 'forge-cli keygen'],
  ['a wildcard with nothing to advertise', { bind: '[::]', keys: [KEY] }, 'Set "advertise"'],
  ['both keys and a key file', { keys: [KEY], keyFile: 'cluster.key' }, 'Keep one'],
  ['a missing key file', { keyFile: 'missing.key' }, '"keyFile": there is no such file'],
  ['more samples than the window holds', { detector: { windowSize: 2 } }, 'phi would never count'],
] as const)('%s is refused, with the mend', ([, content, says]) => {
  expect(() => load(content)).toThrow(refusal(says));
});

test('a bad key is never repeated in the message', () => {
  const short = KEY.slice(4);
  sandbox.write('short.key', short);
  for (const settings of [{ keys: [short] }, { keyFile: 'short.key' }]) {
    expect(() => load(settings)).toThrow(refusal('32 bytes'));
    expect(() => load(settings)).not.toThrow(short);
  }
});

test('a key in place of an address is not repeated either', () => {
  for (const settings of [{ seeds: [KEY] }, { bind: `${KEY}\n` }, { advertise: KEY }, { http: KEY }]) {
    expect(() => load(settings)).toThrow(refusal('and not what looks like a key'));
    expect(() => load(settings)).not.toThrow(KEY);
  }
});

const etcd = ['https://127.0.0.1:2379'];

test.for([
  ['keyFile', (secret) => ({ keyFile: secret })],
  ['quorum.passwordFile', (secret) => ({ quorum: { etcd, user: 'forge', passwordFile: secret } })],
  ['quorum.tls.certFile', (secret) => ({ quorum: { etcd, tls: { certFile: secret, keyFile: secret } } })],
] as const)('a secret given as %s is refused, and not repeated', ([setting, holding]) => {
  for (const secret of ['hunter2', `hunter2\n${'A'.repeat(300)}`]) {
    expect(() => load(holding(secret))).toThrow(refusal(`"${setting}": `));
    expect(() => load(holding(secret))).not.toThrow('hunter2');
  }
});

test('a key file that is a pipe is read to its end', () => {
  const pipe = join(sandbox.dir, 'keys.pipe');
  execFileSync('mkfifo', [pipe]);
  // More than a pipe holds, so it cannot come in one read.
  const source = sandbox.write('long.key', `${KEY}${' '.repeat(200_000)}${OTHER_KEY}`);
  spawn('cp', [source, pipe]);
  expect(load({ keyFile: pipe }).keys).toEqual([KEY, OTHER_KEY]);
});
