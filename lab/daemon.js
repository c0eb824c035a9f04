import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { until } from './until.js';

const MAIN = fileURLToPath(new URL('../dist/main.js', import.meta.url));
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
/** The caller's own FORGE_ variables would override node.json. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('FORGE_')));

/** One run of `dist/main.js` on a host, and what its log has said. */
export class Daemon {
  /** Every log line, parsed. */
  events = [];
  /** The latest `member` event for each member that has not been reaped. */
  view = new Map();
  #child;
  #file;

  constructor(host, config, onEvent) {
    this.host = host;
    this.config = config;
    this.id = config.id;
    this.#file = join(host.dir, 'node.json');
    writeFileSync(this.#file, JSON.stringify(config));
    this.#child = host.spawn(process.execPath, [MAIN, '--config', this.#file], { env });
    /** Resolves to `{ code, signal, stderr }`, once the log has been read to its end. */
    this.exited = Promise.all([once(this.#child, 'close'), text(this.#child.stderr)]).then(
      ([[code, signal], stderr]) => ({ code, signal, stderr }),
    );
    createInterface({ input: this.#child.stdout }).on('line', (line) => {
      const event = JSON.parse(line);
      this.events.push(event);
      if (event.event === 'member') this.view.set(event.id, event);
      if (event.event === 'reaped') this.view.delete(event.id);
      onEvent(event);
    });
  }

  get pid() {
    return this.#child.pid;
  }

  get isUp() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  async ready() {
    const isReady = () => this.events.some(({ event }) => event === 'ready');
    await until(() => isReady() || !this.isUp, `${this.id} to be ready`);
    if (!isReady()) throw new Error(`${this.id} did not start: ${(await this.exited).stderr}`);
    return this;
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** Runs forge-cli against this node. Resolves to `{ code, stdout, stderr }`. */
  cli(...args) {
    return this.host.exec(process.execPath, [CLI, ...args], { env: { ...env, FORGE_CONFIG: this.#file } });
  }

  /** What a forge-cli command that must succeed prints with `--json`. */
  async ask(...args) {
    const { code, stdout, stderr } = await this.cli(...args, '--json');
    if (code !== 0) throw new Error(`forge-cli ${args.join(' ')} failed on ${this.id}: ${stderr}`);
    return JSON.parse(stdout);
  }
}
