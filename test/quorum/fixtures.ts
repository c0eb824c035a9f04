import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { Claim } from '../../dist/actors/claim.js';
import type { ForgeNode } from '../../dist/index.js';
import type { Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import type { Sandbox } from '../support/sandbox.js';

/** Longer than any test, for a lease that must end only by being released. */
export const LONG = { ttlMs: 60_000 };
export const THREE_VOTERS = { voters: ['n1', 'n2', 'n3'] };

/** Daemons n1, n2 and n3, once they have founded a quorum. */
export async function threeVoters(sandbox: Sandbox, quorum = {}) {
  const voters = await sandbox.cluster(3, { quorum: { ...THREE_VOTERS, ...quorum } });
  await leaderOf(voters);
  for (const voter of voters) await eventually(async () => expect(await rosterOf(voter)).toEqual(THREE_VOTERS.voters));
  return voters;
}

/** A node in the test's own process that joins these daemons and does not vote. */
export function memberOf(daemons: Daemon[], id = 'member') {
  const [{ sandbox, settings }] = daemons;
  return sandbox.node({ id, quorum: settings.quorum, seeds: addrsOf(daemons) });
}

/** Waits until one of them leads and the rest know it. */
export function leaderOf(daemons: Daemon[]) {
  return eventually(async () => {
    const statuses = await Promise.all(daemons.map(({ control }) => control.call('status')));
    const leader = daemons.find((_, index) => statuses[index].role === 'leader') as Daemon;
    expect(statuses.map((status) => status.leader)).toEqual(daemons.map(() => leader?.id));
    return leader;
  });
}

export function hasStatus(node: Daemon | ForgeNode, fields: object) {
  return eventually(async () =>
    expect(await ('control' in node ? node.control.call('status') : node.quorum.status())).toMatchObject(fields),
  );
}

export async function rosterOf(node: Daemon | ForgeNode) {
  const { members } = await ('control' in node ? node.control.call('roster') : node.quorum.roster());
  return members.map(({ id }) => id);
}

export const except = (daemons: Daemon[], ...left: Daemon[]) => daemons.filter((daemon) => !left.includes(daemon));

/** Starts an ended daemon again. It gets a new port, so it is pointed at those of these that are running. */
export function restart(daemon: Daemon, peers: Daemon[]) {
  return daemon.configure({ seeds: addrsOf(peers) }).start();
}

export async function destroy(daemon: Daemon) {
  await daemon.process.end('SIGKILL');
  rmSync(daemon.dataDir, { recursive: true });
}

/** Holds a lease through a daemon's control socket, as `lease run` does. */
export async function acquireThrough({ control, sandbox }: Daemon, name: string, options = {}) {
  const claim = new Claim(name, options, await control.call('leaseLimits'), (call) => control.call('leaseCall', call));
  sandbox.defer(() => claim.release());
  return claim.granted;
}

/** The token of one grant, which is released again. */
export async function nextToken(daemon: Daemon, name = 'job') {
  const lease = await acquireThrough(daemon, name);
  await lease.release();
  return lease.token;
}

/** A zombie, which only waits to be collected, is not. */
export function isRunning(pid: number) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout);
}

function addrsOf(daemons: Daemon[]) {
  return daemons
    .filter(({ process }) => process.isRunning && process.stdout.includes('"ready"'))
    .map(({ addr }) => addr);
}
