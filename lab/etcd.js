import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { freePorts, loopbackHost } from './loopback.js';
import { until } from './until.js';

export const ETCD_TOOLS = { etcd: 'etcd-server', setpriv: 'util-linux' };

/** etcd 3.4 starts on arm64 only when told to. The caller's own ETCD_ variables would clash with the flags. */
const env = { PATH: process.env.PATH, ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) };

/**
 * A real etcd on loopback, with its default timings.
 *
 * @example
 * const etcd = await new Etcd().start();
 * const node = await startNode({ id: 'a', quorum: { etcd: etcd.endpoints } });
 * await (await etcd.leader()).end('SIGKILL');
 * await etcd.close();
 */
export class Etcd {
  host = loopbackHost();
  dir = mkdtempSync(join(tmpdir(), 'forge-etcd-'));
  members = [];

  get endpoints() {
    return this.members.map(({ url }) => url);
  }

  /** Takes the options of `plan`. */
  async start(options) {
    await this.plan(options);
    await Promise.all(this.members.map((member) => member.start()));
    return this;
  }

  /**
   * Makes the members, and starts none. With `tls`, which is `{ caFile, certFile, keyFile }`, they serve https and
   * ask clients for a certificate. `wrapper` is a command that each runs under.
   */
  async plan({ size = 3, flags = [], tls, wrapper = [] } = {}) {
    const ports = await freePorts(this.host, 2 * size);
    const peers = Array.from({ length: size }, (_, index) => `e${index + 1}=http://${this.host}:${ports.pop()}`);
    const shared = [`--initial-cluster=${peers}`, ...(tls ? tlsFlags(tls) : []), ...flags];
    this.members = peers.map((peer) => {
      const [name, peerUrl] = peer.split('=');
      const url = `${tls ? 'https' : 'http'}://${this.host}:${ports.pop()}`;
      return new Member({ name, url, peerUrl, dataDir: join(this.dir, name), tls, wrapper }, shared);
    });
  }

  /** Waits until one of these members says that it leads. */
  leader(among = this.members) {
    return until(async () => {
      const statuses = await Promise.all(among.map((member) => member.call('maintenance/status').catch(() => null)));
      return among.find((_, index) => statuses[index] && statuses[index].leader === statuses[index].header.member_id);
    }, 'a leader in etcd');
  }

  async close() {
    await Promise.all(this.members.map((member) => member.end('SIGKILL')));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

class Member {
  /** The end of what it has written to stderr. */
  log = '';
  #command;
  #tls;
  #child;
  #exited;

  constructor({ name, url, peerUrl, dataDir, tls, wrapper }, flags) {
    this.url = url;
    this.dataDir = dataDir;
    this.#tls = tls && {
      ca: readFileSync(tls.caFile),
      cert: readFileSync(tls.certFile),
      key: readFileSync(tls.keyFile),
    };
    this.#command = [
      ...wrapper,
      'etcd',
      `--name=${name}`,
      `--data-dir=${dataDir}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      ...flags,
    ];
  }

  get pid() {
    return this.#child.pid;
  }

  get isUp() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Starts it, on its old disk if it has one. It serves clients only once a majority is up. */
  async start() {
    // The kernel kills it if this process dies first.
    this.#child = spawn('setpriv', ['--pdeathsig', 'KILL', ...this.#command], {
      env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.#exited = once(this.#child, 'close');
    this.#child.stderr.on('data', (chunk) => {
      this.log = (this.log + chunk).slice(-4000);
    });
    await until(() => !this.isUp || this.call('maintenance/status').catch(() => false), `etcd at ${this.url}`);
    if (!this.isUp) throw new Error(`etcd did not start. Is Debian's etcd-server installed?\n${this.log}`);
  }

  signal(name) {
    this.#child?.kill(name);
  }

  async end(signal = 'SIGTERM') {
    this.signal(signal);
    await this.#exited;
  }

  /** One call to its JSON gateway, such as `call('kv/compaction', { revision })`. */
  async call(path, body = {}, headers = {}) {
    const options = { method: 'POST', headers, agent: false, signal: AbortSignal.timeout(10_000), ...this.#tls };
    const response = await new Promise((resolve, reject) =>
      (this.#tls ? httpsRequest : httpRequest)(`${this.url}/v3/${path}`, options, resolve)
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
    const answer = await json(response);
    if (response.statusCode !== 200) throw new Error(`etcd refused ${path}: ${JSON.stringify(answer)}`);
    return answer;
  }
}

function tlsFlags({ caFile, certFile, keyFile }) {
  return ['--client-cert-auth', `--trusted-ca-file=${caFile}`, `--cert-file=${certFile}`, `--key-file=${keyFile}`];
}
