// As many claims as a quorum allows, from one member that does not vote and has a process to itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../../lab/until.js';
import { within } from '../../kit/timing.js';
import { cpuPercents } from '../../kit/usage.js';
import { TTL_MS } from '../../quorum/grants.js';
import { Voters } from '../../quorum/voters.js';

const CLAIMS = 10_000;

export const held = onFreshClusters(async (voters, holder) => {
  const names = Array.from({ length: CLAIMS }, (_, index) => `held ${index}`);
  await within(holder.call('hold', names), `${CLAIMS} grants`, 60_000);
  const { cpu, leaderCpu, lost } = await loadThenFailover(voters, holder);
  return { heldCpu: cpu, heldLeaderCpu: leaderCpu, heldLost: lost };
});

/** All wait for one lease, so that the leader has no renewals to speak of. */
export const waiting = onFreshClusters(async (voters, waiter) => {
  const lease = await within(voters.members[0].acquireLease('awaited'), 'a grant');
  await within(waiter.call('wait', 'awaited', CLAIMS), `${CLAIMS} claims`);
  const { cpu, leaderCpu, lost } = await loadThenFailover(voters, waiter);
  // Claims that were silently forgotten would look cheap, and none would count as lost.
  await within(lease.release(), 'a release');
  await until(() => within(waiter.call('granted'), 'a count'), 'a grant to one of the waiters', 30_000);
  return { waitingCpu: cpu, waitingLeaderCpu: leaderCpu, waitingLost: lost };
});

function onFreshClusters(measure) {
  return async (trials, report) => {
    for (let trial = 0; trial < trials; trial++) {
      report('ours', await Voters.run((voters) => voters.withRemoteMember((remote) => measure(voters, remote))));
    }
  };
}

async function loadThenFailover(voters, claimant) {
  const countLost = () => within(claimant.call('lost'), 'a count of the lost claims');
  await sleep(TTL_MS);
  const leader = await voters.leader();
  const [cpu, leaderCpu] = await cpuPercents([claimant.pid, leader.pid], 2 * TTL_MS);
  const lostEarly = await countLost();
  if (lostEarly > 0) throw new Error(`${lostEarly} of ${CLAIMS} claims were lost with no fault`);
  if ((await voters.leader()) !== leader) throw new Error(`The leader changed under ${CLAIMS} claims, with no fault`);

  await leader.end('SIGKILL');
  await voters.leader();
  // A lease that is still valid after this has been renewed by the new leader.
  await sleep(1.5 * TTL_MS);
  return { cpu, leaderCpu, lost: await countLost() };
}
