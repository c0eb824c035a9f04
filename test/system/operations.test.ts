import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fingerprint, generateKey } from '../../dist/wire/keys.js';
import { names } from '../../lab/cluster.js';
import { throughout } from '../support/eventually.js';
import { accusations, declaredDead, newCluster, settle, steadyCluster } from './fixtures.js';

const HOSTS = names(5);
const VOTERS = names(3);
const [OLD, NEW] = [generateKey(), generateKey()];
/** These are true of a busy test machine, whatever is done to the cluster. */
const OF_LOAD = ['OWN_STALL', 'STALLS', 'TIMEOUT_TOO_TIGHT', 'TIMING_TOO_TIGHT'];

const besidesLoad = (alarms) => alarms.filter(({ code }) => !OF_LOAD.includes(code));

function writeKeys(cluster, ...keys: string[]) {
  for (const host of HOSTS) writeFileSync(join(cluster.network.host(host).dir, 'cluster.key'), keys.join('\n'));
}

async function fiveWithQuorum() {
  const cluster = await newCluster({ keys: undefined, keyFile: 'cluster.key', quorum: { voters: VOTERS } }, ...HOSTS);
  writeKeys(cluster, OLD);
  await cluster.startAll(HOSTS.length);
  await expect.poll(async () => (await cluster.node('n5').ask('roster', 'ls')).members.length).toBe(HOSTS.length);
  await settle(cluster);
  return cluster;
}

async function doctor(node) {
  const { code, stdout } = await node.cli('doctor', '--json');
  const { checked, findings } = JSON.parse(stdout);
  expect({ code, checked }).toEqual({ code: findings.length > 0 ? 1 : 0, checked: HOSTS });
  return besidesLoad(findings);
}

async function expectNoAlarm(cluster) {
  expect(await doctor(cluster.node('n1'))).toEqual([]);
  expect(accusations(cluster).filter(({ planned }) => !planned)).toEqual([]);
  expect(besidesLoad(cluster.warnings())).toEqual([]);
  expect(cluster.sightings.flatMap(({ event }) => event.evicted ?? [])).toEqual([]);
}

test('a rolling restart raises no alarm', async () => {
  const cluster = await fiveWithQuorum();

  for (const host of HOSTS) {
    await cluster.node(host).ask('node', 'cordon', host, '--reason', 'rolling restart');
    expect(await cluster.stop(host)).toMatchObject({ code: 0 });
    const node = await cluster.start(host);
    await expect.poll(() => node.ask('quorum', 'status')).toMatchObject({ quorate: true });
    await node.ask('node', 'uncordon', host);
  }

  await cluster.untilWhole();
  expect(new Set(declaredDead(cluster))).toEqual(new Set(HOSTS));
  await expectNoAlarm(cluster);
});

test('a key rotation raises no alarm, and costs nobody a lease', async () => {
  const cluster = await fiveWithQuorum();
  const done = join(cluster.network.dir, 'done');
  const job = cluster
    .node('n4')
    .cli('lease', 'run', 'job', '--', 'sh', '-c', 'until [ -e "$0" ]; do sleep 0.2; done', done);
  await expect.poll(() => cluster.node('n1').ask('lease', 'ls')).toHaveLength(1);

  for (const keys of [[OLD, NEW], [NEW, OLD], [NEW]]) {
    writeKeys(cluster, ...keys);
    for (const host of HOSTS) await cluster.node(host).ask('reload');
    expect((await cluster.node('n5').ask('keys', 'ls')).keys).toEqual(
      keys.map((key, index) => ({ fingerprint: fingerprint(key), heldBy: HOSTS, sealing: index === 0 ? HOSTS : [] })),
    );
  }
  // A whole ttl, and long enough for a suspicion to show.
  await throughout(5000, () => expect(accusations(cluster)).toEqual([]));
  writeFileSync(done, '');

  expect(await job).toMatchObject({ code: 0 });
  expect(accusations(cluster)).toEqual([]);
  await expectNoAlarm(cluster);
});

test('doctor finds a one-way cut and a UDP block, from either end and from elsewhere', async () => {
  const cluster = await fiveWithQuorum();
  const expectFound = async (finding) => {
    for (const host of ['n1', 'n4', 'n5']) expect(await doctor(cluster.node(host)), host).toMatchObject([finding]);
  };

  cluster.network.cut({ from: ['n4'], to: ['n5'] });
  await expectFound({ code: 'ONE_WAY_LINK', problem: expect.stringContaining('from n4 do not reach n5') });

  cluster.network.heal();
  await expect.poll(() => doctor(cluster.node('n1'))).toEqual([]);

  cluster.network.cut({ from: ['n4'], protocol: 'udp' }, { to: ['n4'], protocol: 'udp' });
  await expectFound({ code: 'UDP_BLOCKED', problem: expect.stringContaining('between n4 and n1, n2, n3, n5') });

  expect(cluster.changes({ status: 'DEAD' })).toEqual([]);
});

test('doctor finds a firewall that lets only the old TCP connections through', async () => {
  const cluster = await steadyCluster(HOSTS.length);
  const { network } = cluster;
  network.host('n2').nft(`table inet firewall {
    chain input { type filter hook input priority 0; tcp flags & (syn | ack) == syn drop; }
  }`);

  expect(await doctor(cluster.node('n1'))).toMatchObject([
    { code: 'TCP_BLOCKED', problem: expect.stringContaining('from n1, n3, n4, n5 does not reach n2') },
  ]);
  const oldStreams = await network.host('n1').exec('ss', ['--tcp', '--numeric', 'state', 'established']);
  expect(oldStreams.stdout).toContain(cluster.addr('n2'));
});
