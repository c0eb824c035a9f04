import { quorumContract } from './contract.js';
import { leaderOf, restart, threeVoters } from './voters.js';

quorumContract(async (sandbox, shared) => {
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
});
