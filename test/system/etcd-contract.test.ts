import { quorumContract } from '../quorum/contract.js';
import { etcdIn } from './etcd-fixtures.js';

quorumContract(async (sandbox, shared) => {
  const etcd = await etcdIn(sandbox).start();
  return {
    quorum: { etcd: etcd.endpoints, ...shared },
    async killLeader() {
      const leader = await etcd.leader();
      await leader.end('SIGKILL');
      return () => leader.start();
    },
    takeMajorityAway: () => Promise.all(etcd.members.map((member) => member.end('SIGKILL'))),
    bringMajorityBack: () => Promise.all(etcd.members.map((member) => member.start())),
  };
});
