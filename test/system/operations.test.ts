import { chmodSync, chownSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { fingerprint, generateKey } from '../../dist/wire/keys.js';
import { Agent } from '../../lab/agent.js';
import { names } from '../../lab/cluster.js';
import { throughout } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { accusations, declaredDead, newCluster, newNetwork, settle, steadyCluster } from './fixtures.js';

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

/** Kubernetes reads YAML 1.1, in which 0440 is octal. */
function manifest(kind: string) {
  const [, text] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/operations.md'), 'utf8'));
  return parseAllDocuments(text, { version: '1.1' })
    .map((document) => document.toJS())
    .find((object) => object.kind === kind);
}

// Node and the package are mounted in the pod's folder, since the way to them may be closed to its user.
const CONTAINER = `set -e
  mount --bind -o ro "$1" node; mount --bind -o ro "$2" app; mount --bind "$3" "$3"; mount -o remount,bind,ro /
  shift 3; exec setpriv --pdeathsig KILL --no-new-privs --bounding-set -all "$@"`;

/** Does for a host what the kubelet would, with the volumes under the host's folder. */
function podOn(host, ip: string, { containers: [container], securityContext, volumes }) {
  const { runAsUser, runAsGroup, fsGroup } = securityContext;
  const mounted = Object.fromEntries(
    container.volumeMounts.map(({ name, mountPath }) => [name, join(host.dir, mountPath)]),
  );
  for (const dir of [mounted.key, mounted.data, join(host.dir, 'app')]) mkdirSync(dir, { recursive: true });
  const key = join(mounted.key, 'cluster.key');
  writeFileSync(key, OLD, { mode: volumes[0].secret.defaultMode });
  writeFileSync(join(host.dir, 'node'), '');
  for (const path of [key, mounted.data]) chownSync(path, 0, fsGroup);
  chmodSync(mounted.data, 0o2775);

  const fields = { 'metadata.name': host.name, 'status.podIP': ip };
  const env = { PATH: process.env.PATH };
  for (const { name, value, valueFrom } of container.env)
    env[name] = value?.replace(/^\//, `${host.dir}/`) ?? fields[valueFrom.fieldRef.fieldPath];
  const user = [`--reuid=${runAsUser}`, `--regid=${runAsGroup}`, `--groups=${fsGroup}`];
  const start = ['--mount', 'sh', '-c', CONTAINER, 'sh', process.execPath, ROOT, mounted.data, ...user];
  const command = (args: string[]) => [
    'unshare',
    [...start, './node', 'app/dist/cli.js', ...args],
    { env, cwd: host.dir },
  ];
  return {
    dataDir: env.FORGE_DATA_DIR,
    start: () => new Agent(host.spawn(...command(container.command.slice(1)))),
    cli: (...args: string[]) => host.exec(...command(args)),
  };
}

test.for([
  { family: 'IPv4', ipOf: (n: number) => `10.78.0.${n}`, hostOf: (ip: string) => ip, link: '/24 dev eth0' },
  {
    family: 'IPv6',
    ipOf: (n: number) => `fd77:3::${n}`,
    hostOf: (ip: string) => `[${ip}]`,
    link: '/64 dev eth0 nodad',
  },
])('the pods of the Kubernetes manifest become ready on $family, and one restarts', async ({ ipOf, hostOf, link }) => {
  const { metadata, spec } = manifest('StatefulSet');
  const ids = Array.from({ length: spec.replicas }, (_, index) => `${metadata.name}-${index}`);
  const ips = ids.map((_, index) => ipOf(index + 1));
  const network = await newNetwork(...ids);
  const { hosts } = network;
  chmodSync(network.dir, 0o711);
  writeFileSync(join(network.dir, 'hosts'), ips.map((ip) => `${ip} ${manifest('Service').metadata.name}\n`).join(''));
  for (const [index, host] of hosts.entries()) {
    const readdress = `ip addr flush dev eth0 && ip addr add ${ips[index]}${link}`;
    expect(await host.exec('sh', ['-c', readdress])).toMatchObject({ code: 0, stderr: '' });
  }
  const pods = hosts.map((host, index) => podOn(host, ips[index], spec.template.spec));
  const { livenessProbe, readinessProbe } = spec.template.spec.containers[0];
  async function expectReady() {
    for (const ip of ips) {
      for (const { path, port } of [livenessProbe.httpGet, readinessProbe.httpGet]) {
        const curl = [
          '--silent',
          '--globoff',
          '--noproxy',
          '*',
          '--fail-with-body',
          `http://${hostOf(ip)}:${port}${path}`,
        ];
        await expect.poll(() => hosts[0].exec('curl', curl), { interval: 250 }).toMatchObject({ code: 0 });
      }
    }
    await expect
      .poll(async () => JSON.parse((await pods[0].cli('node', 'ls', '--json')).stdout))
      .toMatchObject(ids.map((id, index) => ({ id, addr: `${hostOf(ips[index])}:7946`, status: 'ALIVE' })));
  }

  const agents = pods.map((pod) => pod.start());
  await expectReady();
  expect(statSync(join(pods[0].dataDir, 'raft.mdb')).uid).toBe(spec.template.spec.securityContext.runAsUser);

  await agents[1].end();
  expect(await agents[1].exited).toMatchObject({ code: 0, stderr: '' });
  // At each mount, the kubelet opens all that is on the volume to fsGroup.
  await hosts[1].exec('chmod', ['-R', 'g+rwX', pods[1].dataDir]);
  pods[1].start();
  await expectReady();
  expect(await pods[1].cli('lease', 'run', 'job', '--', 'true')).toMatchObject({ code: 0, stderr: '' });
  expect(await pods[1].cli('reload')).toMatchObject({ code: 0, stderr: '' });
});
