import { beforeAll, describe, expect, test } from 'vitest';
import { recorded } from '../quorum/contract/work.js';
import { eventually } from '../support/eventually.js';
import { expectFailure, isRunning } from '../support/program.js';
import { hasStatus, LONG } from '../support/quorum.js';
import { sharedSandbox } from '../support/sandbox.js';

const sandbox = sharedSandbox();
const quorum = { voters: ['n1'] };
let [n1, n2, app] = [];

beforeAll(async () => {
  [n1, n2] = await sandbox.cluster(2, { quorum, http: '127.0.0.1:0' });
  app = await sandbox.node({ id: 'app', quorum, seeds: [n1.addr], http: '127.0.0.1:0' });
  await Promise.all([n1, n2, app].map((node) => hasStatus(node, { quorate: true })));
});

const metricsOf = async (addr: string) => (await fetch(`http://${addr}/metrics`)).text();
const hasWaiters = (name: string, waiters: string[]) =>
  eventually(async () => expect((await app.quorum.lease(name)).waiters).toEqual(waiters));

describe.concurrent('lease run', () => {
  test.for([[['--no-wait']], [['--wait', '300ms']], [['--wait', '0s']]])(
    '%j exits 75 while the lease is held',
    async ([flags]) => {
      const name = flags.join();
      const run = () => n2.cli('lease', 'run', ...flags, '--', `x${name}`, 'echo', 'ran');
      const lease = await app.acquireLease(`x${name}`, LONG);
      const refused = await run();
      expectFailure(refused, 75, 'LEASE_HELD', name);
      expect([refused.stdout, (await app.quorum.lease(lease.name)).waiters]).toEqual(['', []]);
      await lease.release();
    },
  );

  test('--wait does not limit a command that has begun, and its node logs the lease', async () => {
    const exit = await n2.cli(
      'lease',
      'run',
      'slow',
      '--wait',
      '2s',
      '--',
      'sh',
      '-c',
      'sleep 2.2; echo $FORGE_FENCING_TOKEN',
    );
    expect(exit.code).toBe(0);
    for (const reason of ['granted', 'released'])
      await n2.logged({ event: 'lease', name: 'slow', token: Number(exit.stdout), reason });
  });

  test('--cooldown runs the same line once on all hosts, until it is dropped', async () => {
    const everywhere = () =>
      Promise.all(
        [n1, n2, n1].map((node) => node.cli('lease', 'run', 'backup', '--cooldown', '1h', '--', 'echo', 'ran')),
      );
    const summary = (exits) => exits.map(({ code, stdout, stderr }) => `${code}${stdout}${stderr}`).sort();
    expect(summary(await everywhere())).toEqual(['0', '0', '0ran\n']);
    expect(summary(await everywhere())).toEqual(['0', '0', '0']);
    expect((await n1.cli('lease', 'show', 'backup')).stdout).toMatch(/Holder +none\nLast run +20\d\d-/);
    expect(await n1.json('lease', 'drop', 'backup')).toEqual({ name: 'backup', dropped: true });
    expect(summary(await everywhere())).toEqual(['0', '0', '0ran\n']);
  });

  test('a command that cannot be started does not spend its cooldown', async () => {
    const run = (command: string) => n1.cli('lease', 'run', 'typo', '--cooldown', '1h', '--', command, 'ran');
    expectFailure(await run('./no-such-program'), 1, 'COMMAND_FAILED');
    expect((await run('echo')).stdout).toBe('ran\n');
  });

  test('--singleton starts its command again, and ends if that cannot be run at all', async () => {
    const run = n1.spawnCli(
      'lease',
      'run',
      'brief',
      '--singleton',
      '--',
      'sh',
      '-c',
      'echo $FORGE_FENCING_TOKEN; exit 3',
    );
    await eventually(() => expect(new Set(run.jsonLines).size).toBeGreaterThan(2));
    expect((await run.end()).stderr).toMatch(/^WORK_FAILED: .*exited with 3/);
    expectFailure(
      await n1.cli('lease', 'run', 'absent', '--singleton', '--', './no-such-program'),
      1,
      'COMMAND_FAILED',
    );
  });

  test('--singleton kills a command that ignores SIGTERM, before the next one starts', async () => {
    const script = 'trap "" TERM; echo $$; exec sleep 100';
    const run = n1.spawnCli(
      'lease',
      'run',
      'deaf',
      '--singleton',
      '--ttl',
      '1m',
      '--drain-timeout',
      '200ms',
      '--',
      'sh',
      '-c',
      script,
    );
    await run.printed('\n');
    await n2.json('lease', 'revoke', 'deaf');
    await eventually(() => expect(run.jsonLines).toHaveLength(2));
    expect(run.jsonLines.map(isRunning)).toEqual([false, true]);
    expect((await run.end()).stderr).toMatch(/^(DRAIN_TIMED_OUT.*\n){2}$/);
    expect(run.jsonLines.map(isRunning)).toEqual([false, false]);
  });

  test.for([
    [['--singleton', '--no-wait'], 'cannot be used with'],
    [['--singleton', '--cooldown', '1h'], 'cannot be used with'],
    [['--drain-timeout', '1s'], 'needs --singleton'],
    [['--cooldown', '60'], 'unit'],
    [['--wait', '-1s'], 'a year'],
  ])('refuses %j', async ([flags, says]) => {
    expectFailure(await n1.cli('lease', 'run', 'job', ...flags, '--', 'true'), 2, 'INVALID_ARGUMENT', says);
  });
});

test('a cordon asks a --singleton to yield by SIGTERM, and it waits for its next turn', async () => {
  const script = 'trap "echo ended; exit 7" TERM; echo began; sleep 100 & wait';
  const [args, name] = [['--singleton', '--ttl', '1m', '--', 'sh', '-c', script], 'mover'];
  const first = n2.spawnCli('lease', 'run', name, ...args);
  await first.printed('began');
  expectFailure(await n1.cli('node', 'cordon', 'n2', '--wait'), 1, 'NO_SUCCESSOR', '"mover"');
  expect(await metricsOf((await n2.logged({ event: 'ready' })).http)).toContain(
    'forge_work_running{kind="command",name="mover"} 1',
  );

  const second = n1.spawnCli('lease', 'run', name, ...args);
  await Promise.all([first.printed('ended'), second.printed('began'), hasWaiters(name, ['n2'])]);
  await n1.json('node', 'uncordon', 'n2');
  expect(await second.end()).toEqual({ code: 7, stdout: 'began\nended\n', stderr: '' });
  await first.printed('ended\nbegan');
  expect(await first.end()).toMatchObject({ code: 7, stderr: '' });
});

test('what a member holds is shown, and cordon --wait moves all but its bare leases', async () => {
  const name = 'a "b"\u202e<c>';
  const other = await sandbox.node({ id: 'other', quorum, seeds: [n1.addr] });
  const { on, runsOn } = recorded();
  const offer = (node) => [
    node.singleton(name, on(node.id), LONG),
    node.shards(name, { count: 2, run: on(node.id), ...LONG }),
  ];
  await using _ = await app.acquireLease('bare', LONG);
  offer(app);
  await runsOn('app', 'app', 'app');

  const shown = (
    await Promise.all(
      [
        ['lease', 'ls'],
        ['lease', 'show', name],
        ['shards', 'ls'],
        ['node', 'explain', 'app'],
      ].map((args) => n2.cli(...args)),
    )
  ).map(({ stdout }) => stdout);
  for (const text of shown) expect(text).toContain('a "b"\\u202e<c>');
  expect(shown[1]).toMatch(/Holder +app \(singleton\).*Since +20\d\d-/s);
  expect(shown[2]).toMatch(/2 shards, all owned, balanced\n.*\napp +active +1 +2 +0-1/);
  expect((await n2.json('node', 'explain', 'app')).holds).toMatchObject({
    leases: [{ name, kind: 'singleton' }, { name: 'bare' }],
    shards: [{ group: name, shards: [0, 1], moving: [] }],
  });
  const label = 'name="a \\"b\\"\u202e<c>"';
  expect((await metricsOf(app.httpAddr)).split('\n')).toEqual(
    expect.arrayContaining([
      `forge_work_running{kind="singleton",${label}} 1`,
      `forge_work_running{kind="shards",${label}} 2`,
      `forge_work_wanted{kind="shards",${label}} 2`,
    ]),
  );

  await offer(other)[1].ready();
  await hasWaiters(name, ['other']);
  expect((await n2.cli('node', 'cordon', 'app', '--wait')).stdout).toMatch(
    /runs no singleton.* still holds .*: bare\.$/m,
  );
  await runsOn('other', 'other', 'other');
  await app.uncordon('app');
});

test('metrics name a hundred jobs at most', async () => {
  const jobs = Array.from({ length: 150 }, (_, n) => app.every(`job ${n}`, '1d', () => undefined));
  await eventually(async () => {
    const text = await metricsOf(app.httpAddr);
    expect([
      text.match(/^forge_work_running/gm).length,
      Number(/^forge_work_unlisted (\d+)/m.exec(text)[1]) >= 50,
    ]).toEqual([100, true]);
  });
  await Promise.all(jobs.map((job) => job.stop()));
});

test.for([
  ['lease', 'revoke'],
  ['lease', 'drop'],
  ['shards', 'ls'],
  ['shards', 'drop'],
])('%s %s names what is not there', async (words) => {
  expectFailure(await n2.cli(...words, 'nothing'), 1, 'NOT_FOUND', '"nothing"');
});
