import { quorumContract } from './contract.js';
import { restart, threeVoters } from './fixtures.js';

quorumContract(async (sandbox, shared) => {
  const [n1, ...majority] = await threeVoters(sandbox, shared);
  return {
    quorum: n1.settings.quorum,
    seeds: [n1.addr],
    takeMajorityAway: () => Promise.all(majority.map(({ process }) => process.end('SIGKILL'))),
    bringMajorityBack: () => Promise.all(majority.map((voter) => restart(voter, [n1]))),
  };
});
