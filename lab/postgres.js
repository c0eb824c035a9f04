import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, copyFileSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { freePorts, loopbackHost } from './loopback.js';
import { until } from './until.js';

const VERSIONS = '/usr/lib/postgresql';
const BIN = join(VERSIONS, (existsSync(VERSIONS) && readdirSync(VERSIONS).at(-1)) || '', 'bin');
export const POSTGRES_TOOLS = { [`${BIN}/postgres`]: 'postgresql', '/usr/sbin/pgbouncer': 'pgbouncer' };

/** Neither server runs as root. The kernel kills them if this process dies first. */
const SETPRIV = [
  ...(process.getuid() === 0 ? ['--reuid=postgres', '--regid=postgres', '--clear-groups'] : []),
  '--pdeathsig=KILL',
];

/**
 * A real PostgreSQL on loopback, with its default settings. Its superuser `admin` needs no password, and others do.
 *
 * @example
 * const postgres = await new Postgres().start();
 * const node = await startNode({ id: 'a', quorum: { postgres: postgres.url } });
 * await postgres.end('SIGQUIT');
 * await postgres.close();
 */
export class Postgres {
  host = loopbackHost();
  dir = mkdtempSync(join(tmpdir(), 'forge-postgres-'));
  dataDir = join(this.dir, 'data');
  url = '';
  #port;
  #flags = [];
  #server;
  #pooler;
  #labHost;

  /** `wrapper` is a command that the server runs under. On a `labHost`, only that lab's hosts can reach it. */
  constructor(wrapper = [], labHost = undefined) {
    this.wrapper = wrapper;
    this.#labHost = labHost;
    if (labHost) this.host = labHost.ip;
  }

  /** Starts it, on its old disk and with its old options if it has run before. `tls` is `{ certFile, keyFile }`. */
  async start({ settings = {}, tls } = {}) {
    if (!this.url) await this.#create(settings, tls);
    if (!existsSync(this.dataDir)) this.#initialise();
    this.#server = await this.#serve(`${BIN}/postgres`, ['-D', this.dataDir, ...this.#flags], this.url);
    return this;
  }

  /** Starts pgbouncer before it, in transaction mode with two connections, and returns that URL. */
  async startPooler() {
    const [port] = await freePorts(this.host, 1);
    const url = `postgres://admin@${this.host}:${port}/postgres`;
    const settings = `listen_addr=${this.host}\nlisten_port=${port}\nunix_socket_dir=\nauth_type=any\npool_mode=transaction\ndefault_pool_size=2\n`;
    const path = join(this.dir, 'pgbouncer.ini');
    writeFileSync(path, `[databases]\n*=host=${this.host} port=${this.#port} user=admin\n[pgbouncer]\n${settings}`);
    this.#pooler = await this.#serve('/usr/sbin/pgbouncer', [path], url);
    return url;
  }

  async query(statement, values, connectionString = this.url) {
    const client = new pg.Client({ connectionString }).on('error', () => undefined);
    await client.connect();
    return (await client.query(statement, values).finally(() => client.end())).rows;
  }

  /** SIGINT is a clean stop. After SIGQUIT it must recover, as after a crash. */
  async end(signal = 'SIGINT') {
    await this.#server?.end(signal);
  }

  async close() {
    await Promise.all([this.end('SIGQUIT'), this.#pooler?.end('SIGKILL')]);
    rmSync(this.dir, { recursive: true, force: true });
  }

  async #create(settings, tls) {
    [this.#port] = this.#labHost ? [5432] : await freePorts(this.host, 1);
    this.url = `postgres://admin@${this.host}:${this.#port}/postgres`;
    const files = Object.entries(tls ? { ssl_cert_file: tls.certFile, ssl_key_file: tls.keyFile } : {});
    for (const [name, path] of files) {
      copyFileSync(path, join(this.dir, name));
      chmodSync(join(this.dir, name), 0o600);
    }
    const hba = join(this.dir, 'pg_hba.conf');
    const peers = this.#labHost ? 'samenet' : '127.0.0.0/8';
    writeFileSync(hba, `host all admin ${peers} trust\n${tls ? 'hostssl' : 'host'} all all ${peers} scram-sha-256\n`);
    if (process.getuid() === 0) execFileSync('chown', ['-R', 'postgres:', this.dir]);
    const own = {
      listen_addresses: this.host,
      port: this.#port,
      unix_socket_directories: '',
      hba_file: hba,
      ssl: !!tls,
    };
    const all = [...Object.entries({ ...own, ...settings }), ...files.map(([name]) => [name, join(this.dir, name)])];
    this.#flags = all.map(([name, value]) => `--${name}=${value}`);
  }

  #initialise() {
    const args = ['--username=admin', '--no-sync', '--no-locale', '--encoding=UTF8', this.dataDir];
    execFileSync('setpriv', [...SETPRIV, `${BIN}/initdb`, ...args], { cwd: this.dir, stdio: 'pipe' });
  }

  async #serve(program, args, url) {
    const child = (this.#labHost ?? { spawn }).spawn('setpriv', [...SETPRIV, ...this.wrapper, program, ...args], {
      cwd: this.dir,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const exited = once(child, 'close');
    let log = '';
    child.stderr.on('data', (chunk) => {
      log = (log + chunk).slice(-4000);
    });
    const isReady = () =>
      this.#labHost ? log.includes('ready to accept') : this.query('SELECT', [], url).catch(() => false);
    await until(() => child.exitCode !== null || isReady(), program);
    if (child.exitCode !== null) throw new Error(`${program} did not start.\n${log}`);
    return { end: (signal) => Promise.all([child.kill(signal), exited]) };
  }
}
