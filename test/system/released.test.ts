// This version beside the released one, which is built from git's history. Each is asked through its own CLI.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { except, restart, THREE_VOTERS } from '../quorum/voters.js';
import { eventually } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { sharedSandbox, test } from '../support/sandbox.js';

const RELEASE = 'beb084b';

const released = sharedSandbox().dir;

beforeAll(async () => {
  const exec = promisify(execFile);
  await exec('git', ['archive', '--output', join(released, 'source.tar'), RELEASE], { cwd: ROOT });
  await exec('tar', ['-xf', 'source.tar'], { cwd: released });
  await exec('npm', ['ci', '--no-audit', '--no-fund'], { cwd: released });
});

async function startReleased(sandbox, settings = {}) {
  const keys = [generateKey()];
  const daemons = [];
  for (const id of THREE_VOTERS.voters) {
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

  await n3.process.end('SIGKILL');
  await allList([n1, n2], { id: 'n3', status: 'DEAD' });
  await n1.process.end('SIGKILL');
  await allList([n2], { id: 'n1', status: 'DEAD' });
});

test('a quorum grants rising tokens at each step of an upgrade, whichever version leads', async ({ sandbox }) => {
  const daemons = await startReleased(sandbox, { quorum: THREE_VOTERS });
  let latest = 0;
  const grantThrough = async (daemon) => {
    const exit = await daemon.cli('lease', 'run', 'job', '--', 'printenv', 'FORGE_FENCING_TOKEN');
    expect(exit.code, exit.stderr).toBe(0);
    expect(Number(exit.stdout)).toBeGreaterThan(latest);
    latest = Number(exit.stdout);
  };

  await grantThrough(daemons[0]);
  for (const daemon of daemons) {
    await upgrade(daemon, daemons);
    for (const leader of daemons) {
      await eventually(async () => {
        await leader.cli('quorum', 'transfer', leader.id);
        expect(await leader.json('quorum', 'status')).toMatchObject({ role: 'leader' });
      });
      for (const follower of except(daemons, leader)) await grantThrough(follower);
    }
    expect((await daemon.json('roster', 'ls')).members.map(({ id }) => id)).toEqual(THREE_VOTERS.voters);
  }
});
