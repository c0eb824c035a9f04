import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import * as library from '../../dist/index.js';
import { test } from '../support/sandbox.js';

/** Every property that a program can reach, less those that any such object has. */
function reachable(object: object, plain: object = {}) {
  const names = (value) => (value ? [...Reflect.ownKeys(value), ...names(Object.getPrototypeOf(value))] : []);
  const common = new Set(names(plain));
  return names(object)
    .filter((name) => !common.has(name) && typeof name === 'string')
    .sort();
}

/** The text of a type's declaration, found by following imports and exports from a file. */
function declarationOf(name: string, file: string) {
  const text = readFileSync(file, 'utf8');
  const isOwn = new RegExp(`^(export )?(declare )?(interface|class|type) ${name}\\b`);
  const own = text.split(/^(?=[a-z/])/m).find((statement) => isOwn.test(statement));
  if (own) return { file, text: own };
  const sources = text.matchAll(
    new RegExp(`^(?:import|export) (?:type )?(?:\\*|\\{[^}]*\\b${name}\\b[^}]*\\}) from '(\\.[^']+)\\.js'`, 'gm'),
  );
  return Array.from(sources, ([, path]) => declarationOf(name, join(dirname(file), `${path}.d.ts`))).find(Boolean);
}

const withoutComments = (text: string) => text.replace(/\/\*.*?\*\//gs, '');
const membersOf = (name: string) =>
  Array.from(
    withoutComments(declarationOf(name, 'dist/index.d.ts').text).matchAll(/^ {4}(?:readonly )?([\w$]+)/gm),
    ([, member]) => member,
  ).sort();

test('a node, its quorum and a lease have what their interfaces say, and nothing else', async ({ sandbox }) => {
  const node = await library.startNode({
    ...sandbox.defaults,
    id: 'a',
    dataDir: sandbox.dir,
    quorum: { voters: ['a'] },
  });
  sandbox.defer(() => node.stop());
  expect(reachable(node, new EventEmitter())).toEqual(
    ['ForgeNode', 'WorkMethods', 'MessageMethods'].flatMap(membersOf).sort(),
  );
  expect(reachable(node.quorum)).toEqual(membersOf('QuorumHandle'));
  expect(reachable(await node.acquireLease('job'))).toEqual(membersOf('Lease'));
  expect(reachable(node.shards('rooms', { count: 1 }))).toEqual(['ShardGroup', 'Job'].flatMap(membersOf).sort());
  expect(Object.keys(library).sort()).toEqual(['ForgeError', 'connect', 'optionsFromEnv', 'startNode']);
  expect(reachable(node.handle('topic', () => undefined))).toEqual(membersOf('Subscription'));

  await using client = await library.connect({ dataDir: sandbox.dir });
  expect(reachable(client, new EventEmitter())).toEqual(reachable(node, new EventEmitter()));
});

test.for([
  ['dist/index.d.ts', ['ForgeNode', 'NodeOptions', 'ForgeError'], 50],
  ['dist/protocol/index.d.ts', ['PhiDetector', 'ViewEntry', 'ForgeError'], 10],
])('%s exports every type that its types mention', ([entry, roots, atLeast]) => {
  const mentioned = new Map(roots.map((name) => [name, declarationOf(name, entry)]));
  for (const { file, text } of mentioned.values()) {
    for (const [name] of withoutComments(text)
      .replace(/'.*?'/g, '')
      .matchAll(/\b[A-Z][a-z]\w+/g)) {
      const declaration = !mentioned.has(name) && declarationOf(name, file);
      if (declaration) mentioned.set(name, declaration);
    }
  }
  expect(mentioned.size).toBeGreaterThanOrEqual(atLeast);
  expect([...mentioned.keys()].filter((name) => !declarationOf(name, entry))).toEqual([]);
});

test('every option has hover text', () => {
  const types = [
    'Node',
    'Gossip',
    'Detector',
    'Quorum',
    'Tls',
    'Lease',
    'Wait',
    'Pick',
    'Cordon',
    'Recover',
    'Work',
    'WithLease',
    'Singleton',
    'Schedule',
    'Shards',
    'Request',
    'Broadcast',
    'Connect',
  ];
  for (const type of types) {
    const { text } = declarationOf(`${type}Options`, 'dist/index.d.ts');
    expect(text.match(/\*\/\n/g), type).toHaveLength(membersOf(`${type}Options`).length);
  }
});
