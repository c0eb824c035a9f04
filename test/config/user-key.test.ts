import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { fingerprint, generateKey } from '../../dist/wire/keys.js';
import { whole } from '../support/daemon.js';
import { expectFailure } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

const IS_ROOT = process.geteuid() === 0;
const NOBODY = 65_534;
const KEY_FILE = 'forge-cluster/default.key';
const MODULE = JSON.stringify(new URL('../../dist/config/user-key.js', import.meta.url).href);
const PRINT_KEY = `console.log((await import(${MODULE})).userKey());`;

/** As a user whose config folder this is. */
const within = (configHome: string) => ({ env: { XDG_CONFIG_HOME: configHome } });
const modeOf = (path: string) => statSync(path).mode & 0o777;
const keyIn = (configHome: string) => readFileSync(join(configHome, KEY_FILE), 'utf8').trim();

function plantKey(sandbox: Sandbox, content: string, mode: number) {
  mkdirSync(join(sandbox.dir, dirname(KEY_FILE)));
  const path = sandbox.write(KEY_FILE, content);
  chmodSync(path, mode);
  return path;
}

describe.concurrent('with no key set', () => {
  test('one user’s nodes share a private key, and another user’s node is kept out', async ({ sandbox }) => {
    const env = { HOME: sandbox.dir, XDG_CONFIG_HOME: 'relative, and so ignored' };
    const n1 = await sandbox.daemon({ id: 'n1' }).start({ env });
    const n2 = await sandbox.daemon({ id: 'n2', seeds: [n1.addr] }).start({ env });
    const other = await sandbox.daemon({ id: 'other', seeds: [n1.addr] }).start(within(join(sandbox.dir, 'other')));

    await expect(other.control.call('join', { addrs: [n1.addr] })).rejects.toMatchObject({ code: 'JOIN_FAILED' });
    await whole([n1, n2]);
    const path = join(sandbox.dir, '.config', KEY_FILE);
    expect([modeOf(dirname(path)), modeOf(path)]).toEqual([0o700, 0o600]);
    expect((await n1.control.call('keys')).keys).toMatchObject([
      { fingerprint: fingerprint(keyIn(join(sandbox.dir, '.config'))), heldBy: ['n1', 'n2'] },
    ]);
  });

  test('threads that all find no key end up with the same one', async ({ sandbox }) => {
    // Each waits, with its own key drafted, until all have got that far.
    const thread = `const fs = require('node:fs');
      const { workerData: arrived, parentPort } = require('node:worker_threads');
      const { writeFileSync } = fs;
      fs.writeFileSync = (...args) => {
        writeFileSync(...args);
        Atomics.add(arrived, 0, 1);
        Atomics.notify(arrived, 0);
        for (let count; (count = Atomics.load(arrived, 0)) < 4; ) Atomics.wait(arrived, 0, count);
      };
      import(${MODULE}).then(({ userKey }) => parentPort.postMessage(userKey()));`;
    const host = `import { Worker } from 'node:worker_threads';
      const options = { eval: true, execArgv: [], workerData: new Int32Array(new SharedArrayBuffer(4)) };
      for (let count = 0; count < 4; count++) new Worker(${JSON.stringify(thread)}, options).on('message', console.log);`;

    const { stdout } = await sandbox.script(host, within(sandbox.dir)).exited;
    expect(stdout).toBe(`${keyIn(sandbox.dir)}\n`.repeat(4));
    expect(readdirSync(join(sandbox.dir, 'forge-cluster'))).toEqual(['default.key']);
  });

  test('a crash or a full disk while the key is written leaves no half key', async ({ sandbox }) => {
    const crash = `import fs from 'node:fs';
      const { writeFileSync } = fs;
      fs.writeFileSync = (path, text, options) => {
        writeFileSync(path, text.slice(0, 20), options);
        process.kill(process.pid, 'SIGKILL');
      };`;
    expect((await sandbox.script(crash + PRINT_KEY, within(sandbox.dir)).exited).code).toBe('SIGKILL');
    const full = sandbox.daemon({ id: 'n1' }).launch({ ...within(sandbox.dir), ulimit: '-f 0' });
    expectFailure(await full.exited, 2, 'CONFIG_INVALID', /EFBIG.*XDG_CONFIG_HOME/);

    expect(existsSync(join(sandbox.dir, KEY_FILE))).toBe(false);
    await sandbox.daemon({ id: 'n1' }).start(within(sandbox.dir));
  });

  test.for([
    ['that others can read', generateKey(), 0o640, /open to other users.*chmod 600/],
    ['that is cut short', generateKey().slice(0, 30), 0o600, /damaged.*Delete it/],
    ['that is empty', '', 0o600, /damaged.*Delete it/],
  ] as const)('a key file %s is refused, and left as it is', async ([, content, mode, says], { sandbox }) => {
    const path = plantKey(sandbox, content, mode);
    const exit = await sandbox.daemon({ id: 'n1' }).launch(within(sandbox.dir)).exited;
    expectFailure(exit, 2, 'CONFIG_INVALID', says);
    expect(exit.stderr).toContain(path);
    expect([keyIn(sandbox.dir), modeOf(path)]).toEqual([content, mode]);
  });

  test.runIf(IS_ROOT)('a key file of another user is refused', async ({ sandbox }) => {
    chownSync(plantKey(sandbox, generateKey(), 0o600), NOBODY, NOBODY);
    const exit = await sandbox.daemon({ id: 'n1' }).launch(within(sandbox.dir)).exited;
    expectFailure(exit, 2, 'CONFIG_INVALID', /another user.*XDG_CONFIG_HOME/);
  });

  test('a missing home is named and not made, and a node with a key needs none', async ({ sandbox }) => {
    const env = { HOME: join(sandbox.dir, 'nonexistent'), XDG_CONFIG_HOME: '' };
    const exit = await sandbox.daemon({ id: 'n1' }).launch({ env }).exited;
    expectFailure(exit, 2, 'CONFIG_INVALID', /no home folder.*"keys"/);
    await sandbox.daemon({ id: 'n1', keys: [generateKey()] }).start({ env });
    expect(existsSync(env.HOME)).toBe(false);
  });

  test('a read-only home is named', async ({ sandbox }) => {
    const home = join(sandbox.dir, 'home');
    mkdirSync(home, { mode: 0o555 });
    chmodSync(sandbox.dir, 0o755);
    const host = `import { startNode } from 'forge-cluster';
      if (${IS_ROOT}) process.seteuid(${NOBODY});
      await startNode(${JSON.stringify(sandbox.defaults)}).catch(({ code, message }) => console.log(code, message));`;
    const { stdout } = await sandbox.script(host, { env: { HOME: home, XDG_CONFIG_HOME: '' } }).exited;
    expect(stdout).toMatch(/^CONFIG_INVALID .*permission denied.*home\/\.config.*XDG_CONFIG_HOME/);
  });

  test('commands that run no node make no key', async ({ sandbox }) => {
    sandbox.write('node.json', '{}');
    const cli = (...args: string[]) => sandbox.cli(args, within(sandbox.dir));
    expectFailure(await cli('node', 'ls'), 1, 'NOT_RUNNING');
    expect((await cli('init', '--config', 'other.json')).code).toBe(0);
    expect((await cli('simulate', '--config', 'node.json', '--nodes', '3')).code).toBe(0);
    expect(existsSync(join(sandbox.dir, 'forge-cluster'))).toBe(false);
  });

  test('a reload keeps the default key, or rotates away from it, but never falls back to it', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start(within(sandbox.dir));
    const [own, fresh] = [keyIn(sandbox.dir), generateKey()];
    const held = async () => (await n1.control.call('keys')).keys.map((key) => key.fingerprint);
    rmSync(join(sandbox.dir, KEY_FILE));
    expect(await n1.control.call('reload')).toEqual({ changed: [], needRestart: [] });
    expect(await held()).toEqual([fingerprint(own)]);

    await n1.configure({ keys: [own, fresh] }).control.call('reload');
    await expect(n1.configure({ keys: [] }).control.call('reload')).rejects.toMatchObject({ code: 'CONFIG_INVALID' });
    expect(await held()).toEqual([own, fresh].map(fingerprint));
  });
});
