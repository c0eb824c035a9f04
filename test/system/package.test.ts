import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { expectFailure, ROOT } from '../support/program.js';
import { sharedSandbox } from '../support/sandbox.js';

const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

const TWO_NODES = `
  const first = await startNode({ id: 'first', bind: '127.0.0.1:0' });
  const second = await startNode({ id: 'second', bind: '127.0.0.1:0', seeds: [first.addr] });
  await second.joined();
  console.log((await second.members()).map(({ id }) => id).join(), new PhiDetector().phi(0));
  await Promise.all([first.stop(), second.stop()]);`;

const TYPED_USE = `
  import { ForgeError, type Member, startNode } from 'forge-cluster';
  import { PhiDetector } from 'forge-cluster/protocol';

  export async function use(): Promise<[Member[], number | null, boolean]> {
    const node = await startNode({ id: 'n1', detector: { threshold: 9 } });
    node.on('member', ({ status }) => status satisfies 'ALIVE' | 'SUSPECT' | 'DEAD');
    // @ts-expect-error
    await startNode({ seed: [] });
    // @ts-expect-error
    node.pick(42);
    node.handle('drop', (key: string, { from }) => key + from);
    const rooms = node.shards('rooms', { count: 1, handle: (body: { line: string }, { key }) => body.line + key });
    (await rooms.request<string>('lobby', { line: '' })).trim();
    for (const { value, error } of await node.broadcast<number>('stats')) error ? error.mayHaveRun : value.toFixed();
    return [await node.members(), new PhiDetector().phi(0), node instanceof ForgeError];
  }`;

const sandbox = sharedSandbox();
const checkout = join(sandbox.dir, 'checkout');
let tarball: string;

async function exec(cwd: string, program: string, ...args: string[]) {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

// Packing rebuilds dist/, which other tests are running from, so it is done in a copy of the working tree.
beforeAll(async () => {
  const files = await exec(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((file) => file && existsSync(join(ROOT, file))))
    cpSync(join(ROOT, file), join(checkout, file));
  await exec(checkout, 'git', 'init');
  await exec(checkout, 'git', 'add', '.');
  await exec(checkout, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Test');

  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  mkdirSync(join(checkout, 'dist'));
  sandbox.write('checkout/dist/stale.js', '');
  tarball = join(checkout, (await exec(checkout, 'npm', 'pack', '--silent')).trim());
});

describe.for([
  { name: 'tarball', source: () => [tarball], hasOptional: true },
  { name: 'git', source: () => [`git+${pathToFileURL(checkout)}`], hasOptional: true },
  { name: 'tarball-without-optional', source: () => [tarball, '--omit=optional'], hasOptional: false },
])('installed from $name', ({ name, source, hasOptional }) => {
  const cwd = join(sandbox.dir, name);
  const installed = (...path: string[]) => join(cwd, 'node_modules', ...path);
  const write = (file: string, text: string) => sandbox.write(join(name, file), text);
  const agent = (id: string, settings: object) => {
    const config = write(`${id}.json`, JSON.stringify({ ...sandbox.defaults, id, ...settings }));
    return sandbox.run([installed('.bin/forge-cli'), 'agent', '--config', config], { cwd });
  };
  const cli = (...args: string[]) => exec(cwd, installed('.bin/forge-cli'), ...args);

  beforeAll(async () => {
    mkdirSync(cwd);
    write('package.json', '{}');
    const types = `@types/node@${devDependencies['@types/node']}`;
    await exec(cwd, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', types, ...source());
  });

  test('holds a fresh build and its licence, and no sources or tests', () => {
    const files = readdirSync(installed('forge-cluster'));
    expect(files).toEqual(
      expect.arrayContaining(['CHANGELOG.md', 'LICENSE', 'README.md', 'node.schema.json', 'openapi.json']),
    );
    expect(files.filter((file) => ['src', 'test', 'lab'].includes(file))).toEqual([]);
    expect(readdirSync(installed('forge-cluster/dist'))).not.toContain('stale.js');
    expect(['koffi', 'lmdb'].map((name) => existsSync(installed(name)))).toEqual([hasOptional, hasOptional]);
  });

  test('forge-cli runs an agent, which answers it and serves the dashboard', async () => {
    const node = agent('plain', { http: '127.0.0.1:0' });
    await node.printed('"event":"ready"');
    const { http } = node.jsonLines.find(({ event }) => event === 'ready');

    expect(await cli('node', 'ls', '--config', 'plain.json')).toMatch(/^plain .* ALIVE/m);
    expect(await (await fetch(`http://${http}/`)).text()).toMatch(/<html/);
    const client = `const { connect, ForgeError } = require('forge-cluster');
      connect({ config: 'plain.json' }).then(async (node) => {
        console.log(await node.request('plain', 'any').catch((error) => error instanceof ForgeError && error.code));
        await node.stop();
      });`;
    expect(await exec(cwd, process.execPath, write('client.cjs', client))).toBe('NO_HANDLER\n');
    expect(await node.end()).toMatchObject({ code: 0, stderr: '' });
  });

  test.for([
    [
      'import',
      'app.mjs',
      `import { startNode } from 'forge-cluster';
       import { PhiDetector } from 'forge-cluster/protocol';
       ${TWO_NODES}`,
    ],
    [
      'require',
      'app.cjs',
      `const { startNode } = require('forge-cluster');
       const { PhiDetector } = require('forge-cluster/protocol');
       (async () => { ${TWO_NODES} })();`,
    ],
  ])('startNode runs by %s', async ([, file, program]) => {
    const exit = await sandbox.run([write(file, program)], { cwd }).exited;
    expect(exit).toEqual({ code: 0, stdout: 'first,second null\n', stderr: '' });
  });

  test('its types compile in strict ES and CommonJS modules, and refuse mistakes', async () => {
    const files = [write('typed.mts', TYPED_USE), write('typed.cts', TYPED_USE)];
    const compilerOptions = { strict: true, module: 'nodenext', types: ['node'], skipLibCheck: false, noEmit: true };
    write('tsconfig.json', JSON.stringify({ compilerOptions, files }));
    expect(await exec(cwd, join(ROOT, 'node_modules/.bin/tsc'))).toBe('');
  });

  if (hasOptional) {
    test('a voter grants a lease', async () => {
      const node = agent('voter', { quorum: { voters: ['voter'] } });
      await node.printed('"leader":"voter"');
      const token = await cli('lease', 'run', 'job', '--config', 'voter.json', '--', 'printenv', 'FORGE_FENCING_TOKEN');
      expect(token).toMatch(/^\d+\n$/);
      expect(await node.end()).toMatchObject({ code: 0 });
    });
  } else {
    test('a voter names the package that it lacks', async () => {
      const exit = await agent('voter', { quorum: { voters: ['voter'] } }).exited;
      expectFailure(exit, 2, 'CONFIG_INVALID', /needs the optional package lmdb.*Install with optional dependencies/);
    });
  }
});
