import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { Daemon } from '../support/daemon.js';
import { AS_TERMINAL, ROOT } from '../support/program.js';
import { sharedSandbox } from '../support/sandbox.js';

const [TAB, UP, ENTER, CTRL_C, CTRL_D] = ['\t', '\x1b[A', '\r', '\x03', '\x04'];

describe('the REPL', () => {
  const sandbox = sharedSandbox();
  let n1: Daemon;

  beforeAll(async () => {
    [n1] = await sandbox.cluster(2, { tags: { zone: 'a' } });
  });

  afterEach(async () => {
    expect(n1.events({ code: 'ACTOR_RESTARTED' })).toEqual([]);
    await n1.sees('n1', { status: 'ALIVE', tags: { zone: 'a' } });
  });

  async function answersTo(...lines: string[]) {
    const repl = n1.spawnCli('repl');
    repl.child.stdin.end(`${lines.join('\n')}\n`);
    const exit = await repl.exited;
    expect(exit).toMatchObject({ code: 0, stderr: '' });
    return exit.stdout.trimEnd().split('\n');
  }

  async function interactive() {
    const repl = sandbox.run([join(ROOT, 'dist/cli.js'), 'repl'], { cwd: n1.dir, ...AS_TERMINAL });
    await repl.printed('n1> ');
    const type = (keys: string, awaited: string | RegExp = '') => {
      repl.stdout = '';
      repl.child.stdin.write(keys);
      return repl.printed(awaited);
    };
    return { repl, type };
  }

  test('shows the live table and detector, keeps variables, and takes several lines', async () => {
    expect(
      await answersTo(
        'members().map(({ id }) => id)',
        'table.n2.status + " " + self.id',
        'detector("n2").watched',
        'const double = (n) => {',
        '  return 2 * n }',
        'double(settings.detector.threshold)',
        '_ + 1',
        '.exit',
        '"never read"',
      ),
    ).toEqual(["[ 'n1', 'n2' ]", "'ALIVE n1'", 'true', 'undefined', '16', '17']);
  });

  test('answers each mistake, and changes only copies', async () => {
    const answers = await answersTo(
      'membres()',
      'members(]',
      'process.exit()',
      'throw null',
      '(function dive() { dive() })()',
      'void Promise.reject(new Error("unhandled"))',
      'void import("node:fs")',
      'self.tags.zone = table.n1.tags.zone = member("n1").tags.zone = "changed"',
      'self.tags.zone',
      'throw "\\x1b[2J"',
    );
    expect(answers).toEqual([
      'ReferenceError: membres is not defined',
      expect.stringMatching(/^SyntaxError/),
      'ReferenceError: process is not defined',
      'null',
      expect.stringMatching(/^RangeError/),
      'undefined',
      'undefined',
      "'changed'",
      "'a'",
      '\\u001b[2J',
    ]);
  });

  test('ends endless loops, wherever they hide', async () => {
    const answers = await answersTo(
      'while (true);',
      'for (;;) members()',
      'Promise.resolve().then(() => { for (;;); })',
      '({ get [Symbol.toStringTag]() { for (;;); } })',
      'throw { toString() { for (;;); } }',
      '1 + 1',
    );
    expect(answers).toEqual([
      ...Array(4).fill(expect.stringContaining('timed out')),
      'Something was thrown that cannot be shown',
      '2',
    ]);
  });

  test('completes names, drops a line on Ctrl-C, and recalls history in the next session', async () => {
    const first = await interactive();
    await first.type('settings.detector.thr', 'thr');
    await first.type(TAB, 'eshold');
    await first.type(ENTER, /8\n/);
    await first.type('half a line', 'line');
    await first.type(CTRL_C, 'The node goes on');
    await first.type(CTRL_D);
    expect(await first.repl.exited).toMatchObject({ code: 0, stderr: '' });
    expect(readFileSync(join(n1.dataDir, 'repl-history'), 'utf8')).toBe('settings.detector.threshold');

    const second = await interactive();
    await second.type(UP, 'settings.detector.threshold');
    await second.type(ENTER, /8\n/);
    await second.repl.end('SIGKILL');
  });
});
