import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { delayLink } from './delay.js';
import { Host } from './host.js';
import { Namespace } from './namespace.js';
import { DELAY_TOOLS, requireLab } from './requirements.js';

const SUBNET = '10.77.0';
const MAX_HOSTS = 250;
const LOSS_STEPS = 10_000;

// Packets are dropped on the bridge, where neither end is told. ARP always passes, as it would to a router.
const CHAINS = `
  table bridge lab {
    chain sent { type filter hook forward priority 0; }
    chain cuts { type filter hook forward priority 1; }
    chain loss { type filter hook forward priority 2; }
    chain received { type filter hook forward priority 3; }
  }`;

/**
 * Hosts on a bridge, and the faults between them. The bridge has a namespace of its own, so the machine's network
 * is never touched. It knows nothing of what the hosts run. Faults name hosts, and hold as soon as the call returns.
 */
export class Network {
  #fabric;
  #hosts = new Map();
  #counters = 0;

  static async create() {
    requireLab();
    const dir = mkdtempSync(join(tmpdir(), 'forge-lab-'));
    const fabric = await Namespace.create({ removeAtEnd: dir });
    try {
      return new Network(fabric, dir);
    } catch (error) {
      await fabric.close();
      throw error;
    }
  }

  constructor(fabric, dir) {
    this.#fabric = fabric;
    this.dir = dir;
    fabric.run('ip', ['link', 'add', 'bridge0', 'up', 'type', 'bridge']);
    this.#nft(CHAINS);
    // Inside the lab, names come from its own file alone, and no name server is ever asked.
    this.setNames({});
    writeFileSync(join(dir, 'nsswitch.conf'), 'passwd: files\ngroup: files\nhosts: files\n');
    writeFileSync(join(dir, 'host.conf'), 'multi on\n');
    for (const file of ['hosts', 'nsswitch.conf', 'host.conf']) {
      fabric.run('mount', ['--no-mtab', '--bind', join(dir, file), `/etc/${file}`]);
    }
  }

  get hosts() {
    return [...this.#hosts.values()];
  }

  host(name) {
    const host = this.#hosts.get(name);
    if (!host) throw new Error(`There is no host named ${name}`);
    return host;
  }

  async addHost(name) {
    const namespace = await Namespace.create({ filesFrom: this.#fabric });
    const number = this.#hosts.size + 1;
    if (this.#hosts.has(name) || number > MAX_HOSTS) {
      await namespace.close();
      throw new Error(`Cannot add ${name}: a lab holds up to ${MAX_HOSTS} hosts, each with its own name`);
    }
    const [ip, port, dir] = [`${SUBNET}.${number}`, `port${number}`, join(this.dir, `host${number}`)];
    const host = new Host(namespace, { name, ip, port, dir });
    this.#hosts.set(name, host);
    mkdirSync(dir);
    this.#fabric.run('ip', `link add ${port} up master bridge0 type veth peer eth0 netns ${namespace.pid}`.split(' '));
    // One segment to a packet, or a burst of TCP would be counted, and lost, as one.
    const setUp = ['link set lo up', `addr add ${ip}/24 dev eth0`, 'link set eth0 gso_max_segs 1 addrgenmode none up'];
    namespace.run('ip', ['-batch', '-'], setUp.join('\n'));
    this.#nft(
      counterRule(`${port}sent`, 'sent', `ip saddr ${ip}`),
      counterRule(`${port}received`, 'received', `ip daddr ${ip}`),
    );
    return host;
  }

  /** Replaces all that the hosts can resolve: `{ 'seeds.lab': ['n1', 'n2'] }`. */
  setNames(hostsByName) {
    const lines = Object.entries(hostsByName).flatMap(([name, hosts]) =>
      hosts.map((host) => `${this.host(host).ip} ${name}\n`),
    );
    writeFileSync(join(this.dir, 'hosts'), ['127.0.0.1 localhost\n', ...lines].join(''));
  }

  /** Drops what `from` sends to `to`, or only its `'udp'` or `'tcp'`. A missing side means every host. */
  cut(...cuts) {
    this.#nft(...cuts.map((cut) => `add rule bridge lab cuts ${this.#match(cut)} drop`));
  }

  split(side, otherSide) {
    this.cut({ from: side, to: otherSide }, { from: otherSide, to: side });
  }

  isolate(name) {
    this.cut({ from: [name] }, { to: [name] });
  }

  /** Silent host loss: its programs die, and nobody is told. `heal` brings the bare host back. */
  powerOff(name) {
    this.isolate(name);
    return this.host(name).killPrograms();
  }

  /** Ends every cut. */
  heal() {
    this.#nft('flush chain bridge lab cuts');
  }

  /** The chance, from 0 to 1, that each packet is lost. */
  setLoss(chance) {
    const isKept = `numgen random mod ${LOSS_STEPS} >= ${Math.round(chance * LOSS_STEPS)}`;
    this.#nft(
      'flush chain bridge lab loss',
      `add rule bridge lab loss ${isKept} accept`,
      'add rule bridge lab loss meta protocol ip drop',
    );
  }

  /** For the rest of the lab's life, a round trip between today's hosts takes this long, give or take up to `jitterMs`. */
  async delay({ roundTripMs, jitterMs = 0 }) {
    requireLab(DELAY_TOOLS);
    // A round trip crosses two links, twice.
    await Promise.all(this.hosts.map((host) => delayLink(this.#fabric, host, roundTripMs / 4, jitterMs / 4)));
  }

  /** Each host's `sent` and `received` so far, as `{ packets, bytes }` of IP, headers included. */
  traffic() {
    const counters = this.#readCounters();
    const trafficOf = (port) => ({ sent: counters.get(`${port}sent`), received: counters.get(`${port}received`) });
    return Object.fromEntries(this.hosts.map(({ name, port }) => [name, trafficOf(port)]));
  }

  /** Counts the packets sent from now on that fit, as for `cut`, and the nftables expression `where`. Returns a reader. */
  count({ where = '', ...cut }) {
    const name = `count${++this.#counters}`;
    this.#nft(counterRule(name, 'sent', `${this.#match(cut)} ${where}`));
    return () => this.#readCounters().get(name);
  }

  async close() {
    await Promise.all(this.hosts.map((host) => host.close()));
    await this.#fabric.close();
  }

  #match({ from, to, protocol }) {
    const ips = (names) => `{ ${names.map((name) => this.host(name).ip).join(', ')} }`;
    const tests = [from && `ip saddr ${ips(from)}`, to && `ip daddr ${ips(to)}`, protocol && `ip protocol ${protocol}`];
    return ['meta protocol ip', ...tests.filter(Boolean)].join(' ');
  }

  #readCounters() {
    const { nftables } = JSON.parse(this.#fabric.run('nft', ['--json', 'list', 'counters']));
    const counters = nftables.flatMap(({ counter }) => counter ?? []);
    return new Map(counters.map(({ name, packets, bytes }) => [name, { packets, bytes }]));
  }

  /** All in one transaction. */
  #nft(...commands) {
    this.#fabric.run('nft', ['-f', '-'], commands.join('\n'));
  }
}

function counterRule(name, chain, match) {
  return `add counter bridge lab ${name}\nadd rule bridge lab ${chain} ${match} counter name ${name}`;
}
