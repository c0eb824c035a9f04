import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { declaredDead, heartbeats, steadyCluster } from './fixtures.js';

/** Datagrams that the kernel has handed to this node: a replay that it threw away would prove nothing. */
const datagramsRead = ({ pid }) => Number(/^Udp: (\d+)/m.exec(readFileSync(`/proc/${pid}/net/snmp`, 'utf8'))[1]);

test('a dead node goes DEAD, and stays so, while its captured datagrams are replayed', async () => {
  const cluster = await steadyCluster(5);
  const { network } = cluster;
  const host = network.host('n3');
  const capture = join(host.dir, 'sent.pcap');

  const tcpdump = host.spawn('tcpdump', [
    '--immediate-mode',
    '-Z',
    'root',
    '-i',
    'eth0',
    '-Q',
    'out',
    '-w',
    capture,
    'udp',
  ]);
  await once(tcpdump.stderr, 'data');
  await heartbeats(cluster, 3);
  // What it sends from here on is captured but not delivered, so it will be new to its peers when it is replayed.
  network.cut({ from: ['n3'] });
  await faultLasts(300);
  tcpdump.kill('SIGINT');
  await once(tcpdump, 'exit');
  await network.powerOff('n3');

  network.heal();
  network.cut({ to: ['n3'] }, { from: ['n3'], protocol: 'tcp' });
  const readBefore = datagramsRead(cluster.node('n1'));
  const replayedToN1 = network.count({ from: ['n3'], to: ['n1'], protocol: 'udp' });
  const replay = host.spawn(
    'tcpreplay-edit',
    ['--fixcsum', '--timer=nano', '--pps=400', '--duration=100', '--loop=0', '-i', 'eth0', capture],
    { stdio: 'ignore' },
  );

  await expect.poll(() => cluster.allHold('n3', 'DEAD')).toBe(true);
  const replayedBefore = replayedToN1().packets;
  await expect.poll(() => replayedToN1().packets).toBeGreaterThan(replayedBefore + 200);

  expect(replay.exitCode).toBe(null);
  const replayed = replayedToN1().packets;
  expect(replayed).toBeGreaterThan(200);
  expect(datagramsRead(cluster.node('n1')) - readBefore).toBeGreaterThan(replayed);
  expect(cluster.changes({ of: 'n3', status: 'ALIVE' })).toEqual([]);
  expect(declaredDead(cluster)).toEqual(['n3']);
});
