// What a new process pays before it is warm.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePorts, loopbackHost } from '../../../lab/loopback.js';
import { withRemote } from '../../kit/remote.js';
import { timeMs, within } from '../../kit/timing.js';
import { pairTimesMs } from '../../quorum/grants.js';
import { MEMBER_PROCESS, newKey } from '../../quorum/voters.js';
import { firstWrite, withEtcd } from '../rivals/etcd.js';
import { EtcdClient } from '../rivals/etcd-client.js';
import { alternate, WARM_UP_MS, withClients } from './sides.js';

const ETCD_PROCESS = new URL('../rivals/etcd-process.js', import.meta.url);

/** The servers are warm. The clock starts once the code has loaded, so it counts joining or connecting. */
export const cold = (trials, report) =>
  withClients(async (clients, voters, etcd) => {
    for (const client of Object.values(clients)) await pairTimesMs(client, WARM_UP_MS);
    const { url } = await etcd.leader();
    const timeHundred = (remote, ...args) => within(remote.call('hundredPairsMs', ...args), 'a hundred leases');
    const sides = {
      ours: () =>
        voters.withRemoteMember(async (remote) => {
          const tookMs = await timeHundred(remote);
          await within(remote.call('stop'), 'a node to stop');
          return tookMs;
        }),
      theirs: () => withRemote(ETCD_PROCESS, (remote) => timeHundred(remote, url, clients.theirs.leaseId)),
    };
    await alternate(sides, { trials, report }, async (trial) => ({ cold: await trial() }));
  });

/** From the start of the process: first on an empty disk, then on the same disk and port after a clean stop. */
export const soleVoter = (trials, report) =>
  alternate({ ours: withSoleVoter, theirs: withSoleEtcd }, { trials, report }, (withServer) =>
    withServer(async (startMs) => ({ firstStart: await startMs(), restart: await startMs() })),
  );

async function withSoleVoter(work) {
  const host = loopbackHost();
  const [port] = await freePorts(host, 1);
  const dataDir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  const config = { id: 'a', bind: `${host}:${port}`, dataDir, keys: [newKey()], quorum: { voters: ['a'] } };
  let starts = 0;
  const startMs = () => {
    const spawnedAtMs = performance.now();
    return withRemote(MEMBER_PROCESS, async ({ call }) => {
      await within(call('start', config), 'a node to start');
      await within(call('hold', [`start ${starts++}`]), 'a grant');
      const tookMs = performance.now() - spawnedAtMs;
      await within(call('stop'), 'a node to stop');
      return tookMs;
    });
  };
  return work(startMs).finally(() => rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 }));
}

function withSoleEtcd(work) {
  return withEtcd(async (etcd) => {
    await etcd.plan({ size: 1 });
    const [member] = etcd.members;
    return work(async () => {
      const client = new EtcdClient(member.url);
      const written = timeMs(() => firstWrite(client)).finally(() => client.close());
      const [tookMs] = await Promise.all([written, member.start()]);
      await within(member.end(), 'etcd to stop');
      return tookMs;
    });
  });
}
