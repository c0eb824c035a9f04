// This version beside the released one, which is built from git's history. Each is asked through its own CLI.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect } from 'vitest';
import { connect } from '../../dist/index.js';
import { generateKey } from '../../dist/wire/keys.js';
import { restart, THREE_VOTERS } from '../quorum/voters.js';
import { eventually } from '../support/eventually.js';
import { isRunning, ROOT } from '../support/program.js';
import { acquireThrough, hasProblem, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import { etcdIn, keyspaceOf } from './store-fixtures.js';

const RELEASE = 'beb084b';

const released = sharedSandbox().dir;

beforeAll(async () => {
  const exec = promisify(execFile);
  await exec('git', ['archive', '--output', join(released, 'source.tar'), RELEASE], { cwd: ROOT });
  await exec('tar', ['-xf', 'source.tar'], { cwd: released });
  await exec('npm', ['ci', '--no-audit', '--no-fund'], { cwd: released });
});

async function startReleased(sandbox, settings = {}, members = []) {
  const keys = [generateKey()];
  const daemons = [];
  for (const id of [...THREE_VOTERS.voters, ...members]) {
    const daemon = sandbox.daemon({ ...settings, id, keys, seeds: daemons.map(({ addr }) => addr) });
    daemon.build = released;
    daemons.push(await daemon.start());
  }
  for (const { id } of daemons) await allList(daemons, { id, status: 'ALIVE' });
  return daemons;
}

async function allList(daemons, member) {
  for (const daemon of daemons)
    await eventually(async () =>
      expect(await daemon.json('node', 'ls')).toContainEqual(expect.objectContaining(member)),
    );
}

async function upgrade(daemon, daemons) {
  await daemon.process.end();
  daemon.build = ROOT;
  await restart(daemon, daemons);
  await allList(daemons, { id: daemon.id, status: 'ALIVE', addr: daemon.addr });
}

test('tags, cordons, questions and crashes pass both ways between the versions', async ({ sandbox }) => {
  const daemons = await startReleased(sandbox);
  const [n1, n2, n3] = daemons;
  await upgrade(n1, daemons);

  for (const [from, to] of [
    [n1, n2],
    [n2, n1],
  ]) {
    await from.json('node', 'tag', `name=${from.id}`);
    await allList(daemons, { id: from.id, tags: { name: from.id } });
    await from.json('node', 'cordon', to.id, '--reason', 'new disk');
    await allList(daemons, { id: to.id, cordoned: true, cordonReason: 'new disk' });
    expect(await from.json('keys', 'ls')).toMatchObject({ members: 3, unanswered: [] });
  }
  if (!daemons.some(({ hasStalled }) => hasStalled))
    expect(daemons.flatMap((daemon) => daemon.events({ status: 'SUSPECT' }))).toEqual([]);

  expect((await n1.control.call('broadcast', { topic: 'any', timeoutMs: 1000 })).slice(1)).toMatchObject(
    ['n2', 'n3'].map((id) => ({ id, error: { code: 'TIMEOUT', mayHaveRun: false } })),
  );
  await expect(connect({ dataDir: n2.dataDir })).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });

  await n3.process.end('SIGKILL');
  await allList([n1, n2], { id: 'n3', status: 'DEAD' });
  await n1.process.end('SIGKILL');
  await allList([n2], { id: 'n1', status: 'DEAD' });
});

/** Each run says whether the last is still alive, and then holds the lease for a moment. */
const JOB = 'exec 9>"$0.lock"; flock -n 9 || echo overlap >>"$0"; echo $FORGE_FENCING_TOKEN >>"$0"; sleep 0.2';

/** Has every daemon run the job again and again. */
function contend(sandbox, daemons) {
  const journal = sandbox.write('journal', '');
  const lines = () => readFileSync(journal, 'utf8').split('\n').filter(Boolean);
  const runs = new Map();
  let isOver = false;
  sandbox.defer(() => (isOver = true));
  const contending = daemons.map(async (daemon) => {
    for (let run = 0; !isOver && run < 5000; run++) {
      runs.set(daemon, daemon.spawnCli('lease', 'run', 'job', '--', 'sh', '-c', JOB, journal));
      await runs.get(daemon).exited;
    }
  });
  return {
    runs,
    goesOn: (count = lines().length) => eventually(() => expect(lines().length).toBeGreaterThan(count + 3)),
    async expectOneOwnerAtATime() {
      isOver = true;
      for (const run of runs.values()) run.signal('SIGTERM');
      await Promise.all(contending);
      expect(lines()).not.toContain('overlap');
      expect(lines().filter((token, at, all) => Number(token) <= Number(all[at - 1]))).toEqual([]);
    },
  };
}

const idsOf = (members) => members.map(({ id }) => id).sort();

test('keys in etcd are migrated whole, and the released nodes stop before the upgraded ones start', async ({
  sandbox,
}) => {
  const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
  const daemons = await startReleased(sandbox, { quorum: { etcd: endpoints } }, ['gone/é']);
  const [n1, n2, n3] = daemons;
  await eventually(async () => expect(idsOf((await n1.json('roster', 'ls')).members)).toEqual(idsOf(daemons)));
  await daemons.pop().process.end('SIGKILL');
  const roster = await n1.json('roster', 'ls');
  const { runs, goesOn, expectOneOwnerAtATime } = contend(sandbox, daemons);
  const steady = n3.spawnCli(
    'lease',
    'run',
    'steady',
    '--',
    'sh',
    '-c',
    'echo "[$$, $FORGE_FENCING_TOKEN]"; exec sleep 100',
  );
  await steady.printed(']\n');
  const [[pid, token]] = steady.jsonLines;
  await goesOn();

  for (const daemon of [n1, n2, n3]) {
    await upgrade(daemon, daemons);
    runs.get(daemon).signal('SIGTERM');
    if (daemon === n1) {
      expect((await acquireThrough(n1, 'steady')).token).toBeGreaterThan(token);
      expect(isRunning(pid)).toBe(false);
      await eventually(async () => expect((await n3.cli('quorum', 'status')).stdout).toContain('format'));
    }
    await goesOn();
  }
  await expectOneOwnerAtATime();
  const { epoch, members } = await n3.json('roster', 'ls');
  expect([epoch > roster.epoch, members]).toEqual([true, roster.members]);
  await hasStatus(n3, { quorate: true, generation: 0 });
  const { items } = await keyspaceOf(sandbox, endpoints).read(['', '~']);
  expect(items.filter(({ key }) => !key.startsWith('log/'))).toMatchObject([
    { key: 'state/embargo' },
    { key: 'state/origin' },
  ]);
});

test.for([1, 2, 3, 4])(
  'a released node that is busy granting makes no grant that the migration misses (%i)',
  async (_, { sandbox }) => {
    const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
    const { startNode } = await import(join(released, 'dist/index.js'));
    const settings = { keys: [generateKey()], quorum: { etcd: endpoints } };
    const old = await startNode({ ...sandbox.defaults, ...settings, id: 'old' });
    sandbox.defer(() => old.stop());
    const granted = [];
    let asked = 0;
    const ask = async () => {
      while (asked < 9000) granted.push((await old.acquireLease(`job ${asked++}`, { ...LONG, signal })).name);
    };
    const done = new AbortController();
    const { signal } = done;
    const asking = Promise.allSettled([ask(), ask(), ask(), ask()]);
    await eventually(() => expect(granted.length).toBeGreaterThan(10));

    const upgraded = await sandbox.node({ ...settings, id: 'new' });
    await nextToken(upgraded);
    done.abort();
    await asking;
    const known = new Set((await upgraded.quorum.leases()).map(({ name }) => name));
    expect(granted.filter((name) => !known.has(name))).toEqual([]);
  },
);

test('an embargo in etcd outlasts the migration', async ({ sandbox }) => {
  const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
  const quorum = { etcd: endpoints, generation: 1 };
  const old = sandbox.daemon({ id: 'old', quorum });
  old.build = released;
  await old.start();
  await eventually(async () =>
    expect((await keyspaceOf(sandbox, endpoints).read(['state/embargo'])).items).toHaveLength(1),
  );
  await hasProblem(await sandbox.node({ id: 'new', quorum }), 'no lease is granted for');
});

test('a quorum is upgraded node by node while its members fight over a lease', async ({ sandbox }) => {
  const daemons = await startReleased(sandbox, { quorum: THREE_VOTERS }, ['member']);
  const [n1, n2, n3, member] = daemons;
  const { runs, goesOn, expectOneOwnerAtATime } = contend(sandbox, daemons);
  await eventually(async () => expect(idsOf((await n1.json('roster', 'ls')).members)).toEqual(idsOf(daemons)));
  const roster = await n1.json('roster', 'ls');
  await goesOn();
  await n1.json('node', 'cordon', 'member', '--reason', 'new disk');

  const logs = [];
  for (const daemon of [n1, n2, member, n3]) {
    logs.push(daemon.process);
    await upgrade(daemon, daemons);
    // The released forge-cli cannot talk to this daemon.
    runs.get(daemon).signal('SIGTERM');
    await goesOn();
    if (daemon !== n3) await hasProblem(daemon, /0\.1\.0 still runs on .*"n3".*Finish the upgrade/);
  }
  for (const daemon of daemons) {
    await hasStatus(daemon, { quorate: true, problems: [] });
    await eventually(async () => expect(await daemon.json('roster', 'ls')).toEqual(roster));
  }
  await allList(daemons, { id: 'member', cordoned: true, cordonReason: 'new disk' });
  await expectOneOwnerAtATime();
  const events = [...logs, ...daemons.map(({ process }) => process)].flatMap(({ jsonLines }) => jsonLines);
  const isAlarm = ({ code, status = 'ALIVE', planned }) => code === 'BAD_TRAFFIC' || (status !== 'ALIVE' && !planned);
  if (!events.some(({ code }) => code === 'OWN_STALL')) expect(events.filter(isAlarm)).toEqual([]);
});

/** Makes `forge-cluster` this version, for programs in the sandbox. */
function installIn(sandbox) {
  mkdirSync(join(sandbox.dir, 'node_modules'));
  symlinkSync(ROOT, join(sandbox.dir, 'node_modules/forge-cluster'));
  sandbox.write('package.json', '{ "type": "module" }');
}

const programsIn = (page: string) =>
  Array.from(readFileSync(join(released, page), 'utf8').matchAll(/```js\n(.*?)```/gs), ([, code]) => code);

test('the programs in the released manual print what it says', async ({ sandbox }) => {
  installIn(sandbox);
  const { addr } = await sandbox.daemon({ id: 'n1', cluster: 'forge' }).start();
  const printed = [];
  for (const code of [...programsIn('README.md'), ...programsIn('docs/embedding.md')]) {
    const exit = await sandbox.run([sandbox.write('app.js', code.replace('127.0.0.1:7946', addr))]).exited;
    expect(exit).toMatchObject({ code: 0, stderr: '' });
    printed.push(exit.stdout);
  }
  expect(printed).toEqual([
    expect.stringContaining('n1 ALIVE joined\n'),
    "[ 'b' ]\n",
    expect.stringMatching(/^write with token \d+\n$/),
    'false true\nSUSPECT\n',
  ]);
});
