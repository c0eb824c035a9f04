import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Agent } from './agent.js';
import { until } from './until.js';

const MAIN = fileURLToPath(new URL('../dist/main.js', import.meta.url));
export const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
/** The caller's own FORGE_ variables would override node.json. */
export const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('FORGE_')));

/** One run of `dist/main.js` on a host, and what its log has said. */
export class Daemon extends Agent {
  /** Every log line, parsed. */
  events = [];
  #file;

  /** `main` is another program that takes `--config` and logs alike. */
  constructor(host, config, onEvent, main = MAIN) {
    const file = join(host.dir, 'node.json');
    writeFileSync(file, JSON.stringify(config));
    super(host.spawn(process.execPath, [main, '--config', file], { env }));
    this.host = host;
    this.config = config;
    this.id = config.id;
    this.#file = file;
    this.log.on('line', (line) => {
      const event = JSON.parse(line);
      this.events.push(event);
      if (event.event === 'member') this.view.set(event.id, event);
      if (event.event === 'reaped') this.view.delete(event.id);
      onEvent(event);
    });
  }

  async ready() {
    const isReady = () => this.events.some(({ event }) => event === 'ready');
    await until(() => isReady() || !this.isUp, `${this.id} to be ready`);
    if (!isReady()) throw new Error(`${this.id} did not start: ${(await this.exited).stderr}`);
    return this;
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
