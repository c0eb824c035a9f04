import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { Daemon } from '../support/daemon.js';
import { AS_TERMINAL, expectFailure } from '../support/program.js';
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
    const repl = sandbox.spawnCli(['repl'], { cwd: n1.dir, ...AS_TERMINAL });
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

  test('answers piped lines in order, however long each is awaited', async () => {
    expect(
      await answersTo(
        'const slow = await new Promise((resolve) => setTimeout(resolve, 200, "slow"))',
        'slow',
        '',
        'new Promise((_, reject) => setTimeout(reject, 200, new Error("late")))',
        'void setInterval(() => {}, 1000)',
        'watchers("n2")',
      ),
    ).toEqual(['undefined', "'slow'", 'Uncaught Error: late', 'undefined', "[ 'n1' ]"]);
  });

  test('cordons and uncordons, and the next line sees it', async () => {
    expect(
      await answersTo(
        'cordon("n2", "new disks")',
        'member("n2").cordonReason',
        'await uncordon("n2")',
        'cordons()[0].cordoned',
        'cordon("n9")',
      ),
    ).toEqual(['undefined', "'new disks'", 'undefined', 'false', expect.stringMatching(/^Uncaught UNKNOWN_MEMBER: /)]);
  });

  test('answers each mistake, and changes only copies', async () => {
    expect(
      await answersTo(
        'membres()',
        'members(]',
        'throw null',
        '(function dive() { dive() })()',
        'self.tags.zone = table.n1.tags.zone = member("n1").tags.zone = "changed"',
        'self.tags.zone',
      ),
    ).toEqual([
      'Uncaught ReferenceError: membres is not defined',
      expect.stringMatching(/^Uncaught SyntaxError/),
      'Uncaught null',
      expect.stringMatching(/^Uncaught RangeError/),
      "'changed'",
      "'a'",
    ]);
  });

  test('fails when piped input ends inside a statement', async () => {
    const repl = n1.spawnCli('repl');
    repl.child.stdin.end('members(\n');
    expectFailure(await repl.exited, 2, 'INVALID_ARGUMENT', 'inside a statement');
  });

  test("keeps control characters in users' text from the terminal", async () => {
    await n1.control.call('cordon', { id: 'n2', reason: '\x1b[31m\u202e' });
    const answers = await answersTo(
      'member("n2").cordonReason',
      'throw new Error(member("n2").cordonReason)',
      '[new Error(member("n2").cordonReason)].map((error) => Object.assign(error, { stack: error.message }))',
      'console.log(member("n2").cordonReason)',
    );
    expect(answers).toEqual([
      "'\\x1B[31m\\u202e'",
      'Uncaught Error: \\u001b[31m\\u202e',
      '[ [\\u001b[31m\\u202e] ]',
      '\\u001b[31m\\u202e',
      'undefined',
    ]);
  });

  test("runs out of its own memory, not the node's", async () => {
    const nodeFlags = ['--max-old-space-size=32'];
    const repl = sandbox.spawnCli(['repl'], { cwd: n1.dir, nodeFlags, ulimit: '-c 0' });
    repl.child.stdin.end('new Array(1e9).fill(0)\n');
    expect((await repl.exited).stderr).toContain('out of memory');
  });

  test('leaves the node answering during an endless loop, which Ctrl-C ends', async () => {
    const { repl, type } = await interactive();
    await type(`console.log(6 * 7); for (;;);${ENTER}`, '42');
    await n1.sees('n2');
    repl.signal('SIGINT');
    await repl.printed('interrupted');
    await type(`[1,${ENTER}`, '... ');
    await type(CTRL_C, 'The node goes on');
    await type(`8 * 9${ENTER}`, '72');
    await type(CTRL_D);
    expect(await repl.exited).toMatchObject({ code: 0, stderr: '' });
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
    expect(readFileSync(join(n1.dataDir, 'repl-history'), 'utf8')).toMatch(/^settings.detector.threshold$/m);

    const second = await interactive();
    await second.type(UP, 'settings.detector.threshold');
    await second.type(ENTER, /8\n/);
    await second.repl.end('SIGKILL');
  });
});
