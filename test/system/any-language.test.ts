import { execFile, spawn } from 'node:child_process';
import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { eventually } from '../support/eventually.js';
import { expectFailure, ROOT } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

const NOBODY = 65_534;

function example(sandbox: Sandbox, program: string, file: string, { dataDir }) {
  const child = spawn(program, [join(ROOT, 'examples/any-language', file), controlSocketOf(dataDir)]);
  const run = { child, output: '', lines: () => run.output.split('\n').slice(0, -1) };
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => Object.assign(run, { output: run.output + chunk }));
  sandbox.defer(() => child.kill('SIGKILL'));
  return run;
}

test('the Python example works alone, hands over when it ends, and takes no step after a pause has cost it the lease', async ({
  sandbox,
}) => {
  const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start();
  const start = () => example(sandbox, 'python3', 'lease.py', n1);
  const tokenOf = (run) => eventually(() => Number(run.lines()[0].match(/token (\d+)/)[1]));
  const waiting = () =>
    eventually(async () => expect((await n1.control.call('lease', { name: 'billing' })).waiterCount).toBe(1));
  const first = start();
  await tokenOf(first);
  const second = start();
  await waiting();
  expect(second.output).toBe('');

  first.child.kill('SIGINT');
  expect(await tokenOf(second)).toBeGreaterThan(await tokenOf(first));
  await n1.logged({ event: 'lease', token: await tokenOf(first), reason: 'released' });

  const third = start();
  await waiting();
  second.child.kill('SIGSTOP');
  expect(await tokenOf(third)).toBeGreaterThan(await tokenOf(second));
  const steps = second.lines().length;
  second.child.kill('SIGCONT');
  await eventually(() => expect(second.child.exitCode).toBe(1));
  // A pause just after its look at the clock lets one step through, which is what the token is for.
  await eventually(() => expect(second.lines().slice(steps).join('\n')).toMatch(/^(one step.*\n)?LEASE_LOST: .*$/));
});

test('the curl example lists the members, and follows the events', async ({ sandbox }) => {
  const [n1, n2] = await sandbox.cluster(2);
  const run = example(sandbox, 'sh', 'members.sh', n1);
  await eventually(() => expect(run.lines().length).toBeGreaterThanOrEqual(2));
  await n2.process.end();
  await n1.sees('n2', { status: 'DEAD' });
  await n1.process.end();
  await eventually(() => expect(run.child.exitCode).toBe(0));
  const both = [{ id: 'n1' }, { id: 'n2' }];
  const [members, snapshot, ...events] = run.lines().map((line) => JSON.parse(line));
  expect([members, snapshot]).toMatchObject([both, { event: 'snapshot', members: both }]);
  expect(events).toContainEqual(expect.objectContaining({ id: 'n2', reason: 'left' }));
});

test('the socket is its user’s alone, unless a group is named, which can then read nothing else', async ({
  sandbox,
}) => {
  const n1 = sandbox.daemon({ id: 'n1', dataDir: '.forge/n1', quorum: { voters: ['n1'] } });
  const as = (gid: number, program: string, ...args: string[]) =>
    promisify(execFile)(program, args, { uid: NOBODY, gid }).then(
      () => true,
      () => false,
    );
  const mayAsk = (gid: number) =>
    as(gid, 'curl', '--fail', '--unix-socket', controlSocketOf(n1.dataDir), 'http://localhost/v1/members');
  for (const folder of [sandbox.dir, n1.dir]) chmodSync(folder, 0o711);

  for (const socketGroup of ['nogroup', NOBODY]) {
    await n1.configure({ socketGroup }).start();
    expect([await mayAsk(NOBODY), await mayAsk(NOBODY - 1), await as(NOBODY, 'ls', n1.dataDir)]).toEqual([
      true,
      false,
      false,
    ]);
    await n1.control.call('releaseLease', await n1.control.call('acquireLease', { name: 'job' }));
    const files = readdirSync(n1.dataDir).filter((name) => name !== 'sockets');
    expect(files).toContain('raft.mdb');
    expect(files.filter((name) => statSync(join(n1.dataDir, name)).mode & 0o077)).toEqual([]);
    await n1.process.end();
  }
  await n1.configure({ socketGroup: undefined }).start();
  expect(await mayAsk(NOBODY)).toBe(false);
  await n1.process.end();
  expectFailure(
    await n1.configure({ socketGroup: 'no such group' }).launch().exited,
    2,
    'CONFIG_INVALID',
    'socketGroup',
  );
});
