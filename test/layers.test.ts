import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

/** From the bottom up. A file may import only from its own layer and those before it. The linter finds any circle. */
const LAYERS = [
  'protocol/core',
  'protocol/raft',
  ...['view', 'probing', 'gossip', 'suspicion', 'joining'].map((folder) => `protocol/membership/${folder}`),
  ...['diagnostics', 'membership', 'messaging', 'leases', 'shards', 'schedules', 'roster', 'quorum', 'work'].map(
    (folder) => `protocol/${folder}`,
  ),
  ...[
    'protocol',
    'wire',
    'storage',
    'config',
    'actors/runtime',
    'actors',
    'api',
    'sim',
    'node',
    'testing',
    'dashboard',
    'cli',
    '.',
  ],
];

function layerOf(file: string) {
  const folder = dirname(file);
  return LAYERS.includes(folder) ? folder : layerOf(folder);
}

const files = readdirSync('src', { recursive: true }).filter((file) => /\.c?ts$/.test(file));
const imports = files.flatMap((file) =>
  Array.from(readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import ?\(?)'(\.[^']+js)'/g), ([, path]) => ({
    file,
    target: relative('src', join('src', dirname(file), path)),
  })),
);

test('no import points upward, of types either', () => {
  const height = (file: string) => LAYERS.indexOf(layerOf(file));
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ file, target }) => height(target) > height(file))).toEqual([]);
});

test.each(['protocol/raft', 'actors/runtime'])('%s knows no feature', (layer) => {
  const used = imports.filter(({ file }) => layerOf(file) === layer).map(({ target }) => layerOf(target));
  expect(new Set(used)).toEqual(new Set([layer, 'protocol/core']));
});

test('only entry points are loose', () => {
  expect(files.filter((file) => !file.includes('/')).sort()).toEqual(['cli.ts', 'index.ts', 'main.ts', 'testing.ts']);
});
