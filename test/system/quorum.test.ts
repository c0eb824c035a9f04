import { once } from 'node:events';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Client } from '../../dist/api/client.js';
import { claimThrough } from '../../dist/cli/command-session.js';
import { names } from '../../lab/cluster.js';
import { until } from '../../lab/until.js';
import { faultLasts } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { steadyCluster } from './fixtures.js';

/** Long enough for several elections, and for gossip to give its verdict. */
const FAULT_MS = 12_000;

/** A control socket is a file, so it can be reached however its host is cut off. */
const controlOf = (cluster, id: string) => new Client(join(cluster.node(id).host.dir, 'data'));
const statusOf = (cluster, id: string) => controlOf(cluster, id).call('status');

function agreedLeader(cluster, ids: string[]) {
  return until(async () => {
    const statuses = await Promise.all(ids.map((id) => statusOf(cluster, id)));
    const [{ leader, term }] = statuses;
    const isAgreed = statuses.some(({ role }) => role === 'leader') && statuses.every((each) => each.leader === leader);
    return isAgreed && { leader, term, followers: ids.filter((id) => id !== leader) };
  }, 'one leader');
}

async function steadyVoters(count: number) {
  const cluster = await steadyCluster(count, { quorum: { voters: names(count) } });
  return { cluster, ...(await agreedLeader(cluster, names(count))) };
}

async function acquireOn(cluster, id: string, name: string) {
  return (await claimThrough(controlOf(cluster, id), name, { signal: AbortSignal.timeout(60_000) })).granted;
}

test.for([
  ['can send but hears nothing', (network, _, voter) => network.cut({ to: [voter] })],
  ['loses only its link to the leader', (network, leader, voter) => network.split([leader], [voter])],
])('a voter of five that %s changes neither term nor leader', async ([, cut]) => {
  const { cluster, leader, term, followers } = await steadyVoters(5);
  cut(cluster.network, leader, followers[0]);
  await faultLasts(FAULT_MS);
  expect(await statusOf(cluster, followers[0])).toMatchObject({ quorate: false, term });

  cluster.network.heal();
  expect(await agreedLeader(cluster, names(5))).toMatchObject({ leader, term });
});

test('a leader that is cut off steps down before another is elected', async () => {
  const { cluster, leader, term, followers } = await steadyVoters(3);
  cluster.network.isolate(leader);

  // The old leader is asked after the others, so if both say "leader" they did so at one instant.
  await until(async () => {
    const others = await Promise.all(followers.map((id) => statusOf(cluster, id)));
    const hasSuccessor = others.some(({ role }) => role === 'leader');
    if (hasSuccessor) expect(await statusOf(cluster, leader)).toMatchObject({ quorate: false, leader: null, term });
    return hasSuccessor;
  }, 'a successor');
  await expect(controlOf(cluster, leader).call('removeVoter', { id: followers[0] })).rejects.toMatchObject({
    code: 'NO_QUORUM',
  });

  const successor = await agreedLeader(cluster, followers);
  cluster.network.heal();
  expect(await agreedLeader(cluster, names(3))).toMatchObject({ leader: successor.leader, term: successor.term });
});

test.for(['leader', 'follower'])('a holder on a %s that is cut off knows before a rival is granted', async (role) => {
  const { cluster, leader, followers } = await steadyVoters(3);
  const [holder, rival] = [role === 'leader' ? leader : followers[0], followers[1]];
  const lease = await acquireOn(cluster, holder, 'job');
  const waiting = acquireOn(cluster, rival, 'job');
  cluster.network.isolate(holder);
  expect(lease.isValid()).toBe(true);

  const next = await waiting;
  expect(lease.isValid()).toBe(false);
  expect(lease.signal.reason).toMatchObject({ code: 'LEASE_LOST' });
  expect(next.token).toBeGreaterThan(lease.token);
  await next.release();
});

test('lease run on a host that is cut off has killed its command before a rival’s starts', async () => {
  const { cluster, followers } = await steadyVoters(3);
  const [holder, rival] = followers.map((id) => cluster.node(id));
  const stubborn = ['sh', '-c', 'trap "" TERM; echo $$; exec sleep 100'];
  const args = [join(ROOT, 'dist/cli.js'), 'lease', 'run', 'job', '--config', join(holder.host.dir, 'node.json')];
  const run = holder.host.spawn(process.execPath, [...args, '--', ...stubborn]);
  const exited = once(run, 'exit');
  const [pid] = await once(run.stdout, 'data');
  const probe = ['sh', '-c', `kill -0 ${Number(pid)} 2>/dev/null && echo running || echo gone`];
  expect((await rival.cli('lease', 'run', 'another', '--', ...probe)).stdout).toBe('running\n');

  cluster.network.isolate(holder.id);
  expect(await rival.cli('lease', 'run', 'job', '--', ...probe)).toMatchObject({ code: 0, stdout: 'gone\n' });
  expect(await exited).toEqual([1, null]);
});
