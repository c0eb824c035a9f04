import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { isRunning } from '../support/program.js';
import { newNetwork } from './fixtures.js';

const labFile = (name) => JSON.stringify(new URL(`../../lab/${name}`, import.meta.url));
const moduleArgs = (source) => ['--input-type=module', '--eval', source];

test('a cut drops only what it names until it is healed, and never in another lab', async () => {
  const [network, otherLab] = [await newNetwork('a', 'b'), await newNetwork('a', 'b')];
  const arrivals = async (lab, from, to) => {
    const before = lab.traffic()[to].received;
    const send = `dgram.createSocket('udp4').send('x'.repeat(972), 9, '${lab.host(to).ip}', () => setTimeout(process.exit, 100))`;
    await lab.host(from).exec(process.execPath, ['--eval', send]);
    return lab.traffic()[to].received.bytes - before.bytes;
  };

  network.cut({ from: ['a'], to: ['b'], protocol: 'udp' }, { from: ['b'], protocol: 'tcp' });
  expect(await arrivals(network, 'a', 'b')).toBe(0);
  expect(await arrivals(network, 'b', 'a')).toBe(1000);
  expect(await arrivals(otherLab, 'a', 'b')).toBe(1000);
  network.heal();
  expect(await arrivals(network, 'a', 'b')).toBe(1000);
});

test.each(['SIGINT', 'SIGKILL'])('a run ended by %s leaves no process, and no file', async (signal) => {
  const source = `import { Cluster } from ${labFile('cluster.js')};
    import { Network } from ${labFile('network.js')};
    const cluster = new Cluster(await Network.create());
    await cluster.startAll(2);
    cluster.pause('n2');
    console.log(cluster.network.dir);`;
  const run = spawn(process.execPath, moduleArgs(source), { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void run.kill('SIGKILL'));
  const dir = String((await once(run.stdout, 'data'))[0]).trim();
  const children = spawnSync('pgrep', ['-P', String(run.pid)], { encoding: 'utf8' }).stdout.match(/\d+/g);
  expect(children, 'three namespaces and two daemons').toHaveLength(5);
  expect(existsSync(dir)).toBe(true);

  run.kill(signal);

  await expect.poll(() => children.filter(isRunning)).toEqual([]);
  expect(existsSync(dir)).toBe(false);
});

test.each([
  ['root', 'process.setuid(65534)', /needs root/],
  ['its tools', 'process.env.PATH = ""', /cannot find ip, nft.*apt-get install iproute2 nftables/],
])('without %s the lab says what it lacks', (_, lose, message) => {
  const source = `import { requireLab } from ${labFile('requirements.js')}; ${lose}; requireLab();`;

  expect(spawnSync(process.execPath, moduleArgs(source), { encoding: 'utf8' }).stderr).toMatch(message);
});
