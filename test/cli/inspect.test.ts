import { beforeAll, describe, expect } from 'vitest';
import { fingerprint, generateKey } from '../../dist/wire/keys.js';
import { allSee, type Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { expectFailure, type Launch } from '../support/program.js';
import { sharedSandbox, test } from '../support/sandbox.js';

const KEY = generateKey();
const HOSTILE = '\x1b]0;title\x07\x9b2J\r\u202e';
const SHOWN = '\\u001b]0;title\\u0007\\u009b2J\\u000d\\u202e';

const COLOUR_TERMINAL: Launch = {
  nodeFlags: ['--import', 'data:text/javascript,Object.assign(process.stdout, { isTTY: true, hasColors: () => true })'],
  env: { NO_COLOR: '' },
};

describe('in a healthy cluster', () => {
  const sandbox = sharedSandbox();
  let n1: Daemon;

  beforeAll(async () => {
    const daemons = await sandbox.cluster(3, { keys: [KEY] });
    [n1] = daemons;
    await daemons[2].control.call('editTags', { set: { [`key${HOSTILE}`]: HOSTILE } });
    await n1.control.call('cordon', { id: 'n3', reason: HOSTILE });
    await n1.sees('n3', { tags: { [`key${HOSTILE}`]: HOSTILE } });
    await allSee([n1, daemons[2]], 'n2', { phi: expect.any(Number) });
  });

  test('explain shows what each watcher sees', async () => {
    const { code, stdout } = await n1.cli('node', 'explain', 'n2');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^n2 at 127\.0\.0\.1:\d+ is ALIVE.*\nIt is running/);
    for (const id of ['n1', 'n3']) expect(stdout).toMatch(new RegExp(`^ {2}${id} +ALIVE .* \\d+ ± \\d+ms`, 'm'));
    expect(stdout).toMatch(/ago +ALIVE \(joined\)/);
  });

  test('explain refuses an unknown member', async () => {
    expectFailure(await n1.cli('node', 'explain', 'n9'), 1, 'UNKNOWN_MEMBER', 'node ls');
  });

  test('doctor finds nothing but what a busy machine causes', async () => {
    const { code, stdout } = await n1.cli('doctor');
    const codes = stdout.match(/^[A-Z_]+$/gm) ?? [];
    expect(codes.filter((found) => !['STALLS', 'TIMING_TOO_TIGHT'].includes(found))).toEqual([]);
    expect(stdout).toContain('Checked 3 of 3 members');
    expect(code).toBe(codes.length > 0 ? 1 : 0);
  });

  test('keys ls shows the fingerprint, and never the key', async () => {
    const [text, listing] = await Promise.all([n1.cli('keys', 'ls'), n1.json('keys', 'ls')]);
    const all = ['n1', 'n2', 'n3'];
    expect(listing).toEqual({
      keys: [{ fingerprint: fingerprint(KEY), heldBy: all, sealing: all }],
      unanswered: [],
      members: 3,
    });
    expect(text.stdout).toMatch(new RegExp(`^${fingerprint(KEY)} +all 3 +all 3$`, 'm'));
    expect(text.stdout).not.toContain(KEY);
  });

  test('colour appears on a terminal, and neither in a pipe nor under NO_COLOR', async () => {
    const explain = async (launch: Launch) =>
      (await sandbox.cli(['node', 'explain', 'n2'], { cwd: n1.dir, ...launch })).stdout;
    expect(await explain(COLOUR_TERMINAL)).toContain('\x1b[32mALIVE');
    for (const launch of [{}, { ...COLOUR_TERMINAL, env: { NO_COLOR: '1' } }]) {
      const plain = await explain(launch);
      expect(plain).toContain('is ALIVE');
      expect(plain).not.toContain('\x1b');
    }
  });

  test.for([
    ['a table', 'node ls'],
    ['a list as JSON', 'node ls --json'],
    ['an explanation', 'node explain n3'],
    ['an explanation as JSON', 'node explain n3 --json'],
    ['an error', `node ls --status ${HOSTILE}`],
  ])('control characters are shown as text in %s', async ([, command]) => {
    const { stdout, stderr } = await n1.cli(...command.split(' '));
    expect(`${stdout}${stderr}`.replaceAll('\\r', '\\u000d')).toContain(SHOWN);
    expect(`${stdout}${stderr}`.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  });
});

describe.concurrent('in a troubled cluster', () => {
  test('after a crash, explain says who was refused, and doctor and keys ls exit 1', async ({ sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3, { keys: [KEY] });
    await allSee([n1, n2], 'n3', { phi: expect.any(Number) });
    await n3.process.end('SIGKILL');
    await n1.sees('n3', { status: 'DEAD' });

    const [explain, doctor, keys] = await Promise.all([
      n1.cli('node', 'explain', 'n3'),
      n1.cli('doctor'),
      n1.cli('keys', 'ls'),
    ]);
    expect(explain).toMatchObject({ code: 0, stdout: expect.stringMatching(/is DEAD.*\nIts process has ended/) });
    expect(explain.stdout).toMatch(/ago +n[12] found its port closed/);
    expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/^MEMBER_DOWN\n {2}n3 is DEAD/m) });
    expect(keys).toMatchObject({ code: 1, stdout: expect.stringMatching(/2 of 3: n1, n2.*No answer from n3/s) });
  });

  test('explain tells a frozen member from a crashed one, and counts the flap when it is back', async ({ sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3);
    await allSee([n1, n2], 'n3', { phi: expect.any(Number) });
    n3.process.signal('SIGSTOP');
    await n1.sees('n3', { status: 'DEAD' });
    expect((await n1.cli('node', 'explain', 'n3')).stdout).toMatch(/It has gone silent to .*found it silent/s);

    n3.process.signal('SIGCONT');
    await n1.sees('n3');
    expect((await n1.cli('node', 'explain', 'n3')).stdout).toMatch(/since answered.*1 flap in.*DEAD → ALIVE/s);
    await eventually(async () => expect((await n1.cli('doctor')).stdout).toMatch(/^STALLS\n {2}n3 stood still/m));
  });

  test('doctor names the member whose settings differ', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(2);
    const odd = await sandbox.node({ id: 'odd', seeds: [n1.addr], suspectTimeoutMs: 20_000 });
    await odd.joined();
    await n1.sees('odd');

    const { code, stdout } = await n1.cli('doctor', '--json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout).findings).toContainEqual({
      code: 'SETTINGS_DIFFER',
      members: ['odd'],
      problem: '"suspectTimeoutMs" differs: 10000 on n1, n2; 20000 on odd.',
      mend: expect.stringContaining('alike on every node'),
    });
  });
});
