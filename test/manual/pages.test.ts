import { EventEmitter } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import * as library from '../../dist/index.js';
import * as protocol from '../../dist/protocol/index.js';
import * as testing from '../../dist/testing.js';
import { blockWith, textOf } from '../support/manual.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

const PAGES = ['.', 'docs'].flatMap((dir) =>
  readdirSync(join(ROOT, dir)).flatMap((name) => (name.endsWith('.md') ? join(dir, name) : [])),
);

const proseOf = (page: string) => textOf(page).replace(/^```.*?^```/gms, '');
const headingsOf = (page: string) => Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) => heading);

/** As GitHub makes it. */
const anchorOf = (heading: string) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

test('every relative link in the manual leads to a file, and to a heading that it has', () => {
  const links = PAGES.flatMap((page) =>
    Array.from(proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  const broken = links.filter(
    ({ target, anchor }) =>
      !existsSync(join(ROOT, target)) || (anchor && !headingsOf(target).map(anchorOf).includes(anchor)),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(PAGES.filter((page) => !textOf('README.md').includes(`](${page})`))).toEqual(['README.md']);
});

/** The functions that a program can call on an object, less those that any such object has. */
function methodsOf(object: object, plain: object = {}) {
  const names = (value) =>
    value ? [...Object.getOwnPropertyNames(value), ...names(Object.getPrototypeOf(value))] : [];
  return names(object).filter((name) => !(name in plain) && typeof object[name] === 'function');
}

test('the API page has a heading for each function and method, and for no other', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a', dataDir: sandbox.dir, quorum: { voters: ['a'] } });
  await using cluster = await testing.createTestCluster({ nodes: 1 });
  const methods = {
    cluster: methodsOf(cluster),
    node: [...methodsOf(node, new EventEmitter()), 'on'],
    quorum: methodsOf(node.quorum),
    lease: methodsOf(await node.acquireLease('lock')),
    job: methodsOf(node.every('job', '1h', () => undefined)),
    group: methodsOf(node.shards('rooms', { count: 1 })),
    subscription: methodsOf(node.handle('topic', () => undefined)),
    detector: methodsOf(new protocol.PhiDetector()),
  };
  const headings = headingsOf('docs/api.md');
  expect(headings.filter((heading) => /^\w+\.\w+$/.test(heading)).sort()).toEqual(
    Object.entries(methods)
      .flatMap(([owner, names]) => names.map((name) => `${owner}.${name}`))
      .sort(),
  );
  expect(Object.keys({ ...library, ...protocol, ...testing }).filter((name) => !headings.includes(name))).toEqual([]);
});

test('the API page’s example of the protocol prints what its comments say', async ({ sandbox }) => {
  const source = blockWith('forge-cluster/protocol', 'docs/api.md');
  const stdout = Array.from(source.matchAll(/\/\/ (.*\n)/g), ([, line]) => line).join('');
  expect(await sandbox.script(source).exited).toEqual({ code: 0, stdout, stderr: '' });
});
