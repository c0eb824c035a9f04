import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Client } from '../../dist/api/client.js';
import type { NodeOptions } from '../../dist/index.js';
import { eventually } from './eventually.js';
import { type Launch, type Program, ROOT } from './program.js';

export type Settings = NodeOptions & { id: string };

/** One node's folder, with its node.json and its data, and the latest process that was run from it. */
export class Daemon {
  readonly configPath: string;
  readonly dataDir: string;
  /** The control socket, without the cost of starting forge-cli. */
  readonly control: Client;
  process!: Program;
  /** The built checkout whose daemon and CLI it runs. */
  build = ROOT;

  constructor(
    readonly sandbox,
    readonly dir: string,
    public settings: Settings,
  ) {
    this.configPath = join(dir, 'node.json');
    this.dataDir = join(dir, settings.dataDir ?? 'data');
    this.control = new Client(this.dataDir);
    mkdirSync(dir, { recursive: true });
    this.configure({ dataDir: 'data', ...settings });
  }

  get id() {
    return this.settings.id;
  }

  get addr(): string {
    return this.events({ event: 'ready' })[0].addr;
  }

  get httpAddr(): string {
    return this.events({ event: 'ready' })[0].http;
  }

  get isReady() {
    return this.process.stdout.includes('"ready"');
  }

  /** The machine has starved it, so a suspicion of it may be well founded. */
  get hasStalled() {
    return this.events({ code: 'OWN_STALL' }).length > 0;
  }

  /** Edits node.json. */
  configure(changes: Partial<Settings>) {
    this.settings = { ...this.settings, ...changes };
    writeFileSync(this.configPath, JSON.stringify(this.settings));
    return this;
  }

  /** Runs the daemon, and waits for nothing. */
  launch(launch?: Launch) {
    this.process = this.sandbox.run([join(this.build, 'dist/main.js'), '--config', this.configPath], launch);
    return this.process;
  }

  /** Runs the daemon until it is ready. It may be started again once it has ended, and then has a new port and log. */
  async start(launch?: Launch) {
    const { exited } = this.launch(launch);
    await eventually(() => expect(this.isReady || !this.process.isRunning).toBe(true));
    if (!this.isReady) throw new Error(`${this.id} did not start: ${(await exited).stderr}`);
    return this;
  }

  /** Runs the daemon while `work` lasts, and says which of these paths any of its threads loaded. */
  async loadedAmong(paths: string[], work?: () => Promise<unknown>) {
    const dir = join(this.dir, 'coverage');
    await this.start({ env: { NODE_V8_COVERAGE: dir } });
    await work?.();
    await this.process.end();
    const scripts = readdirSync(dir).map((file) => readFileSync(join(dir, file), 'utf8'));
    return paths.filter((path) => scripts.some((list) => list.includes(path)));
  }

  /** The log lines so far that have these fields. */
  events(fields: Record<string, unknown> = {}) {
    return this.process.jsonLines.filter((line) => Object.entries(fields).every(([key, value]) => line[key] === value));
  }

  /** Waits for a log line with these fields, and returns the first. */
  logged(fields: Record<string, unknown>) {
    return eventually(() => {
      const [found] = this.events(fields);
      if (!found)
        throw new Error(`${this.id} never logged ${JSON.stringify(fields)}:\n${this.process.stdout.slice(-4000)}`);
      return found;
    });
  }

  /** Every status that it has logged for a member, in order and without repeats. */
  statusesOf(id: string): string[] {
    return this.events({ event: 'member', id }).flatMap(({ status, previous }) => (status === previous ? [] : status));
  }

  members() {
    return this.control.call('members');
  }

  async member(id: string) {
    return (await this.members()).find((member) => member.id === id);
  }

  /** Waits until its table shows the member so. */
  sees(id: string, fields: Record<string, unknown> = { status: 'ALIVE' }) {
    return eventually(async () => expect(await this.member(id), `${id}, seen by ${this.id}`).toMatchObject(fields));
  }

  /** Waits until it has had so many more heartbeats from a member. */
  async hears(id: string, heartbeats: number) {
    const heard = new Set();
    await eventually(async () => {
      const { samples, meanMs } = (await this.control.call('detectorFigures')).find((peer) => peer.id === id);
      expect(heard.add(`${samples} ${meanMs}`).size).toBeGreaterThan(heartbeats);
    });
  }

  /** Starts forge-cli in this node's folder. */
  spawnCli(...args: string[]) {
    return this.sandbox.run([join(this.build, 'dist/cli.js'), ...args], { cwd: this.dir });
  }

  cli(...args: string[]) {
    return this.spawnCli(...args).exited;
  }

  /** What a command that must succeed prints with `--json`. */
  async json(...args: string[]) {
    const exit = await this.cli(...args, '--json');
    expect(exit).toMatchObject({ code: 0, stderr: '' });
    return JSON.parse(exit.stdout);
  }
}

export async function allSee(daemons: Daemon[], id: string, fields?: Record<string, unknown>) {
  await Promise.all(daemons.map((daemon) => daemon.sees(id, fields)));
}

/** Waits until each holds all the others ALIVE. */
export async function whole(daemons: Daemon[]) {
  for (const { id } of daemons) await allSee(daemons, id);
}
