import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import type { Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { hasRoster } from '../support/quorum.js';
import type { Sandbox } from '../support/sandbox.js';

export const THREE_VOTERS = { voters: ['n1', 'n2', 'n3'] };

/** Daemons n1, n2 and n3, once they have founded a quorum. */
export async function threeVoters(sandbox: Sandbox, quorum = {}, settings = {}) {
  const voters = await sandbox.cluster(3, { ...settings, quorum: { ...THREE_VOTERS, ...quorum } });
  await leaderOf(voters);
  for (const voter of voters) await hasRoster(voter, THREE_VOTERS.voters);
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

/** Asks until it is done: a busy machine's election, or a late heartbeat, rightly fails a change of voters. */
export function addVoter({ control }: Daemon, id: string) {
  return eventually(() => control.call('addVoter', { id }));
}

/** As `addVoter`. An attempt whose outcome was unknown may have done it already. */
export function removeVoter({ control }: Daemon, id: string) {
  return eventually(() =>
    control.call('removeVoter', { id }).catch((error) => expect(error.code).toBe('UNKNOWN_MEMBER')),
  );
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

function addrsOf(daemons: Daemon[]) {
  return daemons.filter(({ process, isReady }) => process.isRunning && isReady).map(({ addr }) => addr);
}

/** For the contract. */
export const onVoters = async (sandbox, shared) => {
  const voters = await threeVoters(sandbox, shared);
  const [n1, ...majority] = voters;
  return {
    quorum: n1.settings.quorum,
    seeds: [n1.addr],
    async killLeader() {
      const leader = await leaderOf(voters);
      await leader.process.end('SIGKILL');
      return () => restart(leader, voters).then(() => leaderOf(voters));
    },
    takeMajorityAway: () => Promise.all(majority.map(({ process }) => process.end('SIGKILL'))),
    bringMajorityBack: () => Promise.all(majority.map((voter) => restart(voter, [n1]))),
  };
};
