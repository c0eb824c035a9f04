import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';
import { describe, expect } from 'vitest';
import { expectFailure, ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

/** Prints how each call ends, as a line of JSON. */
const program = (...calls: string[]) => `import { connect, ForgeError, startNode } from 'forge-cluster';
  (async () => {
    for (const call of [${calls.map((call) => `() => ${call}`)}]) {
      const failure = await call().then((node) => node.stop(), (error) => error);
      console.log(JSON.stringify(failure instanceof ForgeError ? failure.code + ': ' + failure.message : failure?.stack ?? 'ran'));
    }
  })();`;

const START = "startNode({ bind: '127.0.0.1:0' })";

describe('on Windows', () => {
  const WINDOWS = {
    nodeFlags: ['--import', 'data:text/javascript,Object.defineProperty(process, "platform", { value: "win32" })'],
  };
  const SAYS = /Unix sockets.*Windows\. Use WSL 2/;

  test('a dataDir and connect say what to do, and a node with no dataDir starts', async ({ sandbox }) => {
    const dataDir = join(sandbox.dir, 'data');
    const calls = [
      `startNode(${JSON.stringify({ ...sandbox.defaults, dataDir })})`,
      `connect(${JSON.stringify({ dataDir })})`,
      `connect(${JSON.stringify({ config: sandbox.write('node.json', '{}') })})`,
    ];
    const app = sandbox.script(program(...calls, START), WINDOWS);
    expect(await app.exited).toMatchObject({ code: 0, stderr: '' });
    const refusal = expect.stringMatching(new RegExp(`^NOT_SUPPORTED: .*${SAYS.source}`));
    expect(app.jsonLines).toEqual([refusal, refusal, refusal, 'ran']);
    expect(existsSync(dataDir)).toBe(false);
  });

  test.for(['agent', 'status', 'node ls', 'doctor', 'events', 'repl', 'lease run job -- true'])(
    'forge-cli %s says what to do',
    async (command, { sandbox }) => {
      sandbox.write('node.json', JSON.stringify(sandbox.defaults));
      expectFailure(await sandbox.cli(command.split(' '), WINDOWS), 1, 'NOT_SUPPORTED', SAYS);
    },
  );
});

describe.for([
  { format: 'esm', codeSplitting: true },
  { format: 'esm', codeSplitting: false },
  { format: 'cjs', codeSplitting: true },
  { format: 'cjs', codeSplitting: false },
] as const)('in a bundle (format $format, split $codeSplitting)', (output) => {
  async function runBundled(sandbox, source: string, external: string[] = []) {
    mkdirSync(join(sandbox.dir, 'node_modules'));
    symlinkSync(ROOT, join(sandbox.dir, 'node_modules/forge-cluster'));
    const [dir, entryFileNames] = [join(sandbox.dir, 'dist'), output.format === 'esm' ? 'index.mjs' : 'index.cjs'];
    const input = sandbox.write('app.mjs', source);
    const chunkFileNames = `[hash]-${entryFileNames}`;
    await build({ input, external, platform: 'node', output: { ...output, dir, entryFileNames, chunkFileNames } });
    const app = sandbox.run([join(dir, entryFileNames)]);
    expect(await app.exited).toMatchObject({ code: 0 });
    return app.jsonLines;
  }

  test('startNode and connect say to mark the package as external', async ({ sandbox }) => {
    const refusal = expect.stringMatching(/^NOT_SUPPORTED: .*Mark "forge-cluster" as external/);
    expect(await runBundled(sandbox, program(START, 'connect()'))).toEqual([refusal, refusal]);
  });

  test('both run once it is external', async ({ sandbox }) => {
    const { configPath: config } = await sandbox.daemon({ id: 'n1' }).start();
    const source = program(START, `connect(${JSON.stringify({ config })})`);
    expect(await runBundled(sandbox, source, ['forge-cluster'])).toEqual(['ran', 'ran']);
  });
});
