import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { freePorts, loopbackHost } from './loopback.js';
import { until } from './until.js';

const JAR = '/usr/share/java/zookeeper.jar';
const MAIN = 'org.apache.zookeeper.server.quorum.QuorumPeerMain';
/** As in Debian's zoo.cfg. */
const TIMINGS = ['tickTime=2000', 'initLimit=10', 'syncLimit=5'];

export const ZOOKEEPER_TOOLS = { java: 'zookeeper', [JAR]: 'zookeeper', setpriv: 'util-linux' };

/** Three real ZooKeeper servers on loopback, with their default timings. */
export class ZooKeeper {
  host = loopbackHost();
  dir = mkdtempSync(join(tmpdir(), 'forge-zookeeper-'));
  members = [];

  async start() {
    const ids = [1, 2, 3];
    const ports = await freePorts(this.host, 3 * ids.length);
    const peers = ids.map((id) => `server.${id}=${this.host}:${ports.pop()}:${ports.pop()}`);
    this.members = ids.map(
      (id) => new Server({ id, host: this.host, port: ports.pop(), dir: join(this.dir, `z${id}`) }, peers),
    );
    await Promise.all(this.members.map((member) => member.start()));
    return this;
  }

  /** Waits until one server leads and the others follow. */
  leader() {
    return until(async () => {
      const modes = await Promise.all(this.members.map((member) => member.mode()));
      return modes.every(Boolean) && this.members[modes.indexOf('leader')];
    }, 'a leader in ZooKeeper');
  }

  async close() {
    await Promise.all(this.members.map((member) => member.end('SIGKILL')));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

class Server {
  /** The end of what it has written to stderr. */
  log = '';
  #file;
  #child;
  #exited;

  constructor({ id, host, port, dir }, peers) {
    this.host = host;
    this.port = port;
    this.#file = join(dir, 'zoo.cfg');
    const own = [`dataDir=${dir}`, `clientPortAddress=${host}`, `clientPort=${port}`, 'admin.enableServer=false'];
    mkdirSync(dir);
    writeFileSync(join(dir, 'myid'), String(id));
    writeFileSync(this.#file, [...TIMINGS, ...own, ...peers].join('\n'));
  }

  get isUp() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Starts it, on its old disk if it has one. It serves clients only once a majority is up. */
  async start() {
    // The kernel kills it if this process dies first.
    this.#child = spawn('setpriv', ['--pdeathsig', 'KILL', 'java', '-cp', JAR, MAIN, this.#file], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.#exited = once(this.#child, 'close');
    this.#child.stderr.on('data', (chunk) => {
      this.log = (this.log + chunk).slice(-4000);
    });
    await until(() => !this.isUp || this.mode(), `ZooKeeper on port ${this.port}`);
    if (!this.isUp) throw new Error(`ZooKeeper did not start. Is Debian's zookeeper installed?\n${this.log}`);
  }

  async end(signal = 'SIGTERM') {
    this.#child.kill(signal);
    await this.#exited;
  }

  /** 'leader' or 'follower', if it serves clients. */
  async mode() {
    const socket = connect({ host: this.host, port: this.port }).setTimeout(5000, () => socket.destroy());
    socket.write('srvr');
    return (await text(socket).catch(() => '')).match(/^Mode: (\w+)/m)?.[1];
  }
}
