import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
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
const gitUrl = `git+${pathToFileURL(checkout)}`;
const QUIET = ['--prefer-offline', '--no-audit', '--no-fund'];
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

/** How the manual has a git URL installed globally. */
async function packedFromGit() {
  return join(sandbox.dir, (await exec(sandbox.dir, 'npm', 'pack', '--silent', ...QUIET, gitUrl)).trim());
}

describe.for([
  { name: 'tarball', source: () => tarball },
  { name: 'tarball-without-optional', source: () => tarball, omits: true },
  { name: 'git', source: () => gitUrl },
  { name: 'git-without-optional', source: () => gitUrl, omits: true },
  { name: 'tarball-globally-without-optional', source: () => tarball, omits: true, isGlobal: true },
  { name: 'git-packed-globally', source: packedFromGit, isGlobal: true },
])('installed from $name', ({ name, source, omits = false, isGlobal = false }) => {
  const cwd = join(sandbox.dir, name);
  const installed = (...path: string[]) => join(cwd, isGlobal ? 'lib' : '', 'node_modules', ...path);
  const bin = isGlobal ? join(cwd, 'bin/forge-cli') : installed('.bin/forge-cli');
  // npm ignores --omit=optional in a global install.
  const hasOptional = !omits || isGlobal;
  const write = (file: string, text: string) => sandbox.write(join(name, file), text);
  const agent = (id: string, settings: object) => {
    const config = write(`${id}.json`, JSON.stringify({ ...sandbox.defaults, id, ...settings }));
    return sandbox.run([bin, 'agent', '--config', config], { cwd });
  };
  const cli = (...args: string[]) => exec(cwd, bin, ...args);

  beforeAll(async () => {
    mkdirSync(cwd);
    write('package.json', '{}');
    const rest = isGlobal ? ['--global', '--prefix', cwd] : [`@types/node@${devDependencies['@types/node']}`];
    await exec(cwd, 'npm', 'install', await source(), ...QUIET, ...(omits ? ['--omit=optional'] : []), ...rest);
  });

  test('holds a fresh build and its licence, and no sources or tests', () => {
    const files = readdirSync(installed('forge-cluster'));
    expect(files).toEqual(
      expect.arrayContaining(['CHANGELOG.md', 'LICENSE', 'README.md', 'node.schema.json', 'openapi.json']),
    );
    expect(files.filter((file) => ['src', 'test', 'lab'].includes(file))).toEqual([]);
    expect(readdirSync(installed('forge-cluster/dist'))).not.toContain('stale.js');
    const has = (name: string) => existsSync(installed(isGlobal ? 'forge-cluster/node_modules' : '', name));
    expect(['koffi', 'lmdb', 'typescript', 'rolldown'].filter(has)).toEqual(hasOptional ? ['koffi', 'lmdb'] : []);
  });

  test('its README and manual link only to files that it has', () => {
    const pages = readdirSync(installed('forge-cluster'), { recursive: true, encoding: 'utf8' })
      // The lab's page is for work in a clone, and links to the lab's source.
      .filter((file) => /^(docs\/)?[^/]+\.md$/.test(file));
    const targets = pages.flatMap((page) => {
      const links = readFileSync(installed('forge-cluster', page), 'utf8').matchAll(/\]\((?!\w+:)([^)#\s]+)[)#]/g);
      return Array.from(links, ([, target]) => join(dirname(page), target));
    });
    expect(targets).toContain('docs/configuration.md');
    expect(targets.filter((target) => !existsSync(installed('forge-cluster', target)))).toEqual([]);
  });

  test('forge-cli runs an agent, which answers it and serves the dashboard', async () => {
    const node = agent('plain', { http: '127.0.0.1:0' });
    await node.printed('"event":"ready"');
    const { http } = node.jsonLines.find(({ event }) => event === 'ready');

    expect(await cli('node', 'ls', '--config', 'plain.json')).toMatch(/^plain .* ALIVE/m);
    expect(await (await fetch(`http://${http}/`)).text()).toMatch(/<html/);
    expect(await node.end()).toMatchObject({ code: 0, stderr: '' });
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

  // A global package is a command, and cannot be imported.
  if (isGlobal) return;

  test('connect reaches the agent', async () => {
    const node = agent('host', {});
    await node.printed('"event":"ready"');
    const client = `const { connect, ForgeError } = require('forge-cluster');
      connect({ config: 'host.json' }).then(async (node) => {
        console.log(await node.request('host', 'any').catch((error) => error instanceof ForgeError && error.code));
        await node.stop();
      });`;
    expect(await exec(cwd, process.execPath, write('client.cjs', client))).toBe('NO_HANDLER\n');
    await node.end();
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
});

test('a global install straight from git says what to run instead, and leaves no dangling link', async () => {
  const prefix = join(sandbox.dir, 'refused');
  await expect(exec(sandbox.dir, 'npm', 'install', gitUrl, ...QUIET, '--global', '--prefix', prefix)).rejects.toThrow(
    'Run "npm pack URL", then "npm install -g"',
  );
  expect(readdirSync(prefix, { recursive: true }).filter((path) => /forge-(cli|cluster)$/.test(path))).toEqual([]);
});
