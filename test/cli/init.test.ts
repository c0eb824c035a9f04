import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Ajv } from 'ajv';
import jsonc from 'jsonc-parser';
import { describe, expect } from 'vitest';
import { fingerprint } from '../../dist/wire/keys.js';
import { expectFailure } from '../support/program.js';
import { test } from '../support/sandbox.js';

describe.concurrent('init', () => {
  const read = (path: string) => jsonc.parse(readFileSync(path, 'utf8'));

  test('writes a private file with a fresh key, from which an agent starts', async ({ sandbox }) => {
    const init = ['init', '--id', 'a "quoted" id', '--bind', '127.0.0.1:0'];
    const exits = await Promise.all([sandbox.cli(init), sandbox.cli([...init, '--config', 'other.json'])]);
    const [path, other] = ['node.json', 'other.json'].map((name) => join(sandbox.dir, name));
    expect(exits).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(read(path).keys).not.toEqual(read(other).keys);

    await sandbox.spawnCli(['agent']).printed('"event":"ready"');
    const { keys } = JSON.parse((await sandbox.cli(['keys', 'ls', '--json'])).stdout);
    expect(keys).toMatchObject([{ fingerprint: fingerprint(read(path).keys[0]), heldBy: ['a "quoted" id'] }]);
  });

  test('points at a schema that accepts the file and its commented settings, but no misspelling', async ({
    sandbox,
  }) => {
    mkdirSync(join(sandbox.dir, 'etc'));
    await sandbox.cli(['init', '--config', 'etc/node.json', '--seed', '127.0.0.1:7947', '127.0.0.2']);
    const text = readFileSync(join(sandbox.dir, 'etc/node.json'), 'utf8');
    const config = jsonc.parse(text);
    const uncommented = jsonc.parse(text.replaceAll('// "', '"'));
    const accepts = new Ajv({ strict: false }).compile(read(resolve(sandbox.dir, 'etc', config.$schema)));

    expect(Object.keys(uncommented)).toEqual(expect.arrayContaining(['advertise', 'http', 'quorum']));
    expect([{}, config, uncommented].map((good) => accepts(good))).toEqual([true, true, true]);
    for (const mistake of [{ seed: [] }, { detector: { treshold: 8 } }, { gossip: { fanout: 0 } }])
      expect(accepts({ ...config, ...mistake }), JSON.stringify(mistake)).toBe(false);
  });

  test('never writes over a file, nor one that would not start', async ({ sandbox }) => {
    const path = sandbox.write('mine.json', '{}');
    expectFailure(await sandbox.cli(['init', '--config', path]), 2, 'CONFIG_INVALID', 'exists already');
    expect(readFileSync(path, 'utf8')).toBe('{}');

    expectFailure(await sandbox.cli(['init', '--bind', '0.0.0.0']), 2, 'CONFIG_INVALID', 'advertise');
    expect(existsSync(join(sandbox.dir, 'node.json'))).toBe(false);
  });
});
