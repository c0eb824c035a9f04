import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, test as plainTest, vi } from 'vitest';
import { connect, type ForgeNode, type NodeOptions } from '../../dist/index.js';
import { Engine } from '../../dist/node/engine.js';
import { handleOf } from '../../dist/node/handle.js';
import { Daemon, type Settings, whole } from './daemon.js';
import { type Launch, Program, ROOT } from './program.js';

/** Timings for tests that wait for silence to be noticed, where the defaults are not the point. */
export const BRISK = {
  gossip: { intervalMs: 250 },
  detector: { heartbeatIntervalMs: 250, fallbackTimeoutMs: 1500 },
  majorityGraceMs: 1500,
  suspectTimeoutMs: 4000,
} satisfies NodeOptions;

const engines = new WeakMap<ForgeNode, Engine>();

/** What is behind a sandbox's node, which no program can reach. */
export const engineOf = (node: ForgeNode) => engines.get(node);

/** The start of a script that needs the same: `const engine = await startEngine(options)`. */
export const WITH_ENGINE = `import { Engine } from ${JSON.stringify(new URL('../../dist/node/engine.js', import.meta.url).href)};
  import { handleOf } from ${JSON.stringify(new URL('../../dist/node/handle.js', import.meta.url).href)};
  const startEngine = (values) => Engine.start(() => ({ values, baseDir: '.', originOf: () => 'test' }));`;

/** A temporary folder and everything that a test starts, all gone when the test ends. */
export class Sandbox {
  readonly dir = mkdtempSync(join(tmpdir(), 'forge-test-'));
  /** A cluster name of its own: the kernel may hand a dead node's port to another test's node. */
  readonly defaults = { cluster: basename(this.dir), bind: '127.0.0.1:0' };
  readonly #cleanups: (() => unknown)[] = [];
  readonly #daemons = new Map<ForgeNode, Daemon>();
  #folders = 0;

  defer(cleanup: () => unknown) {
    this.#cleanups.push(cleanup);
  }

  write(name: string, content: string | Uint8Array) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }

  /** Runs Node with these arguments. */
  run(args: string[], launch?: Launch) {
    const program = new Program(args, { cwd: this.dir, ...launch });
    this.defer(() => {
      program.child.stdout.resume();
      return program.end('SIGKILL');
    });
    return program;
  }

  /** Runs a module's source as a program that can import 'forge-cluster'. */
  script(source: string, launch?: Launch) {
    return this.run(['--input-type=module', '--eval', source], { cwd: ROOT, ...launch });
  }

  spawnCli(args: string[], launch?: Launch) {
    return this.run([join(ROOT, 'dist/cli.js'), ...args], launch);
  }

  cli(args: string[], launch?: Launch) {
    return this.spawnCli(args, launch).exited;
  }

  /** A daemon's folder. Nothing runs until its `start`. */
  daemon(settings: Settings) {
    return new Daemon(this, join(this.dir, String(++this.#folders)), { ...this.defaults, ...settings });
  }

  /** Daemons n1, n2 and so on, once they all see each other. n1 is the seed. */
  async cluster(size: number, settings: NodeOptions = {}) {
    const seed = await this.daemon({ ...settings, id: 'n1' }).start();
    const others = Array.from({ length: size - 1 }, (_, index) =>
      this.daemon({ ...settings, id: `n${index + 2}`, seeds: [seed.addr] }).start(),
    );
    const daemons = [seed, ...(await Promise.all(others))];
    await whole(daemons);
    return daemons;
  }

  /** A node embedded in the test's own process. */
  async node(options: NodeOptions) {
    const values = { ...this.defaults, ...options };
    const engine = await Engine.start(() => ({ values, baseDir: process.cwd(), originOf: () => 'startNode' }));
    const node = handleOf(engine);
    engines.set(node, engine);
    this.defer(() => node.stop());
    return node;
  }

  /** The same, as a client of a daemon of its own. */
  async client(settings: Settings) {
    return this.connect(await this.daemon(settings).start());
  }

  async connect(daemon: Daemon) {
    const client = await connect({ config: daemon.configPath });
    this.#daemons.set(client, daemon);
    this.defer(() => client.stop());
    return client;
  }

  daemonOf(client: ForgeNode) {
    return this.#daemons.get(client);
  }

  /** The start of a script that is a client of this daemon, as `node`. */
  static connecting({ dataDir }: { dataDir: string }) {
    return `import { connect } from 'forge-cluster';
      const node = await connect(${JSON.stringify({ dataDir })});`;
  }

  async close() {
    await Promise.all(this.#cleanups.map((cleanup) => cleanup()));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

/**
 * @example
 * test('a killed node is DEAD', async ({ sandbox }) => {
 *   const [n1, n2, n3] = await sandbox.cluster(3);
 *   await n3.process.end('SIGKILL');
 *   await allSee([n1, n2], 'n3', { status: 'DEAD' });
 * });
 */
export const test = plainTest.extend<{ sandbox: Sandbox }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  sandbox: async ({}, use) => {
    const sandbox = new Sandbox();
    await use(sandbox);
    await sandbox.close();
  },
});

/** One sandbox for a whole file or `describe`, to share a cluster. */
export function sharedSandbox() {
  const sandbox = new Sandbox();
  afterAll(() => sandbox.close());
  return sandbox;
}

/** Leaves the calls of an operation unanswered, or answers them with this value, and counts them. */
export function stall(node: ForgeNode, name: string, ...value: unknown[]) {
  const { actors } = engineOf(node);
  const route = actors.route.bind(actors);
  const spy = vi.fn((reply) => value.length > 0 && reply({ value: value[0] }));
  actors.route = (owner, call, reply) => (call.type === name ? spy(reply) : route(owner, call, reply));
  return spy;
}

/** The subscribers that it gains from now on, for as long as they stay. */
export function newSubscribers(node: ForgeNode) {
  const engine = engineOf(node);
  const subscribe = engine.subscribe.bind(engine);
  const subscribers = new Set();
  engine.subscribe = (subscriber) => {
    const unsubscribe = subscribe(subscriber);
    subscribers.add(subscriber);
    return () => subscribers.delete(subscriber) && unsubscribe();
  };
  return subscribers;
}
