// From a signal to the leader, until the others serve a client. Each side is used for a while, and then rests.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { timeMs } from '../../kit/timing.js';
import { isStopped } from '../../kit/usage.js';
import { pairTimesMs, timeToGrantMs } from '../../quorum/grants.js';
import { rest } from '../../quorum/voters.js';
import { firstWrite, withEtcdClient } from '../rivals/etcd.js';
import { withZooKeeper, withZooKeeperWriter } from '../rivals/zookeeper.js';
import { alternate, withClusters } from './sides.js';

const USE_MS = 1000;

// Each resolves once the leader can answer no more.
const kill = (leader) => leader.end('SIGKILL');
async function freeze(leader) {
  leader.signal('SIGSTOP');
  while (!isStopped(leader.pid)) await nextTurn();
}

export const failover = (trials, report) =>
  withClusters((voters, etcd) =>
    withZooKeeper(async (zooKeeper) => {
      await zooKeeper.start();
      const sides = {
        ours: async () => {
          const tookMs = await votersMs(voters, kill);
          return { failover: tookMs, failoverZooKeeper: tookMs };
        },
        theirs: async () => ({ failover: await etcdMs(etcd, kill), failoverZooKeeper: await zooKeeperMs(zooKeeper) }),
      };
      await alternate(sides, { trials, report }, (trial) => trial());
    }),
  );

export const silentLeader = (trials, report) =>
  withClusters((voters, etcd) => {
    const sides = { ours: () => votersMs(voters, freeze), theirs: () => etcdMs(etcd, freeze) };
    return alternate(sides, { trials, report }, async (trial) => ({ silentLeader: await trial() }));
  });

async function votersMs(voters, fault) {
  const [member] = voters.members;
  await pairTimesMs(member, USE_MS);
  await rest();
  const leader = await voters.leader();
  const tookMs = await timeToGrantMs(() => fault(leader).then(() => member.acquireLease('failover')));
  await kill(leader);
  await voters.start(leader.id);
  await voters.leader();
  return tookMs;
}

async function etcdMs(etcd, fault) {
  const leader = await etcd.leader();
  const survivor = etcd.members.find((member) => member !== leader);
  const tookMs = await withEtcdClient(survivor, async (client) => {
    await pairTimesMs(client, USE_MS);
    await rest();
    if ((await etcd.leader()) !== leader)
      throw new Error("etcd's leader changed with no fault. Is the machine overloaded?");
    return timeMs(() => fault(leader).then(() => firstWrite(client)));
  });
  await kill(leader);
  await leader.start();
  return tookMs;
}

async function zooKeeperMs(zooKeeper) {
  const leader = await zooKeeper.leader();
  const survivors = zooKeeper.members.filter((member) => member !== leader);
  const tookMs = await withZooKeeperWriter(survivors, async (write) => {
    const endMs = performance.now() + USE_MS;
    while (performance.now() < endMs) await write();
    await rest();
    return timeMs(() => kill(leader).then(write));
  });
  await leader.start();
  return tookMs;
}
