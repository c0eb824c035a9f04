import * as v from 'valibot';
import { onAbort } from '../actors/runtime/on-abort.js';
import type { NodeOptions } from '../config/gen/options.js';
import type { Source } from '../config/source.js';
import { Engine } from '../node/engine.js';
import type { ForgeNode } from '../node/forge-node.js';
import { handleOf } from '../node/handle.js';
import { aFunction, optionsOf, signal } from '../node/options.js';
import type { WaitOptions } from '../node/work.js';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import { argument, name, only, wholeNumber } from '../protocol/core/schemas.js';
import { listed, quote } from '../protocol/core/text.js';
import { Cluster } from '../sim/cluster.js';
import { Disk } from '../sim/disk.js';
import { WALL_CLOCK_AT_START_MS } from '../sim/node.js';
import { STORE_HOST } from '../sim/store.js';
import { movingTime } from './handle.js';
import type { TestCluster, TestClusterOptions } from './interface.js';
import { type TestHost, TestMachine } from './machine.js';
import { ownClock, Time } from './time.js';

const MAX_NODES = 100;
const MAX_VOTERS = 5;
/** Enough for an election, and for phi to count. */
const FORMING_MS = 5000;
/** The simulated network encrypts nothing, but an address beyond loopback needs a key. */
const KEY = 'A'.repeat(43);

const any = v.optional(v.unknown());
const timings = { gossip: any, detector: any, suspectTimeoutMs: any, majorityGraceMs: any, reapAfterMs: any };
const clusterOptions = only({
  nodes: v.optional(v.pipe(wholeNumber, v.minValue(1), v.maxValue(MAX_NODES)), 3),
  seed: v.optional(v.pipe(v.number(), v.safeInteger()), 1),
  now: v.optional(v.union([v.date(), wholeNumber], 'must be a Date or a Unix time in ms'), WALL_CLOCK_AT_START_MS),
  settings: v.optional(only({ ...timings, tags: any, quorum: any }), {}),
  advanceTimers: v.optional(aFunction),
});
const duration = v.pipe(v.number(), v.finite(), v.minValue(0));
const sleepOptions = only({ signal });
const sidesSchema = v.pipe(v.array(v.array(v.string())), v.nonEmpty());

interface Place extends TestHost {
  readonly machine: TestMachine;
  readonly engine: Engine;
  readonly node: ForgeNode;
  state: 'up' | 'crashed' | 'stopped';
}

/** The simulator's clock, network and store, under real engines. */
export class Simulation implements TestCluster {
  readonly #world: Cluster;
  readonly #time: Time;
  readonly #places = new Map<string, Place>();
  readonly #starting = new Set<string>();
  /** Of each partition in force, all the sides but the last. */
  #cutOff: string[] = [];
  #stopping: Promise<void> | undefined;

  static async form(options: TestClusterOptions | undefined): Promise<TestCluster> {
    const { nodes, seed, now, settings, advanceTimers } = optionsOf(clusterOptions, options);
    const ids = Array.from({ length: nodes }, (_, at) => `n${at + 1}`);
    const given = (settings as NodeOptions).quorum;
    const usual = nodes === 2 ? { postgres: 'postgres://test' } : { voters: ids.slice(0, MAX_VOTERS) };
    const quorum = (given?.voters ?? given?.postgres ?? given?.etcd) ? given : { ...usual, ...given };
    const cluster = new Simulation(seed, Number(now) - FORMING_MS, { ...settings, quorum } as NodeOptions);
    for (const id of ids) await cluster.start(id);
    await cluster.advance(FORMING_MS);
    cluster.#time.advanceTimers = advanceTimers;
    return cluster;
  }

  private constructor(
    seed: number,
    private readonly startMs: number,
    private readonly settings: NodeOptions,
  ) {
    this.#world = new Cluster({ seed, quorum: settings.quorum?.voters ? undefined : { voters: [] } });
    this.#time = new Time(this.#world.clock);
  }

  get nodes(): ForgeNode[] {
    return Array.from(this.#places.values(), ({ node }) => node);
  }

  get now(): number {
    return this.startMs + Math.floor(this.#world.clock.nowMs);
  }

  /** Even from within a node's work, whose own clock may be paused. */
  readonly advance = (ms: number): Promise<void> =>
    ownClock.run(undefined, async () => {
      this.#requireRunning();
      await this.sleep(ms);
    });

  readonly sleep = (ms: number, options?: WaitOptions): Promise<void> => {
    const clock = ownClock.getStore() ?? this.#world.clock;
    const slept = new Promise<void>((resolve, reject) => {
      const abort = optionsOf(sleepOptions, options).signal;
      abort?.throwIfAborted();
      const timer = clock.at(clock.nowMs + argument('The time', duration, ms), () => {
        forget?.();
        resolve();
      });
      const forget =
        abort &&
        onAbort(abort, () => {
          timer.cancel();
          reject(abort.reason);
        });
    });
    return this.#time.passingFor(slept);
  };

  readonly crash = (id: string): void => {
    const place = this.#placeOf(id);
    if (place.state !== 'up') return;
    place.state = 'crashed';
    place.machine.kill();
    // A dead process warns of nothing, though its work is seen to end.
    place.node.removeAllListeners('warning').on('warning', () => undefined);
    const error = new ForgeError('STOPPED', `The test crashed ${quote(id)}. cluster.start() starts it again.`);
    void ownClock.run(place.machine.process, () => place.engine.stop(error));
  };

  readonly pause = (id: string): void => {
    const { state, machine } = this.#placeOf(id);
    if (state === 'up') machine.process.pause();
  };

  readonly resume = (id: string): void => this.#placeOf(id).machine.process.resume();

  readonly partition = (...given: (readonly string[])[]): void => {
    const sides = argument('The sides', sidesSchema, given).map((side) => side.map((id) => this.#placeOf(id).id));
    refuseIf('A node', new Set(sides.flat()).size < sides.flat().length ? 'is on two sides: keep one' : undefined);
    const rest = [...this.#places.keys(), STORE_HOST].filter((id) => !sides[0]?.includes(id));
    if (sides.length === 1) sides.push(rest);
    for (const [at, side] of sides.entries()) this.#world.split(side, sides.slice(at + 1).flat());
    this.#cutOff.push(...sides.slice(0, -1).flat());
  };

  readonly heal = (): void => {
    this.#world.heal();
    this.#cutOff = [];
    for (const id of this.#places.keys()) this.resume(id);
  };

  readonly start = async (given?: string): Promise<ForgeNode> => {
    const id = argument('The id', name, given ?? this.#freshId());
    const earlier = this.#places.get(id);
    this.#requireRunning();
    const isTaken = earlier?.state === 'up' || this.#starting.has(id) || id === STORE_HOST;
    refuseIf(`The id ${quote(id)}`, isTaken ? 'is in use: crash its node, or stop it first' : undefined);
    const { addr = this.#world.freshAddr(), disk = new Disk() } = earlier ?? {};
    const killed = earlier?.state === 'crashed' ? earlier.machine : undefined;
    const machine = new TestMachine(this.#world, () => this.now, { id, addr, disk }, killed);
    const seeds = this.#world.store
      ? []
      : Array.from(this.#places.values(), (place) => place.addr).slice(0, MAX_VOTERS);
    const values = { ...this.settings, id, bind: addr, seeds, keys: [KEY], dataDir: id };
    const read = (): Source => ({ values, baseDir: '/', originOf: () => 'createTestCluster' });
    if (!earlier && this.#cutOff.length > 0) this.#world.split(this.#cutOff, [id]);
    this.#starting.add(id);
    const engine = await ownClock
      .run(machine.process, () => Engine.start(read, machine.machine))
      .finally(() => this.#starting.delete(id));
    const node = movingTime(handleOf(engine), this.#time, machine.process);
    const place: Place = { id, addr, disk, machine, engine, node, state: 'up' };
    const stopped = (): void => void Object.assign(place, place.state === 'up' && { state: 'stopped' });
    engine.subscribe({ event: () => undefined, stopped });
    this.#places.set(id, place);
    return node;
  };

  readonly stop = (): Promise<void> => {
    this.#stopping ??= ownClock.run(undefined, async () => {
      const { advanceTimers } = this.#time;
      // The test may have put its real timers back already.
      this.#time.advanceTimers = advanceTimers && ((ms) => outcomeOf(() => advanceTimers(ms)));
      this.heal();
      await Promise.all(this.nodes.map((node) => node.stop()));
      this.#time.end();
    });
    return this.#stopping;
  };

  readonly [Symbol.asyncDispose] = this.stop;

  #requireRunning(): void {
    if (this.#stopping) throw new ForgeError('STOPPED', 'This test cluster has stopped. Create a new one.');
  }

  #freshId(): string {
    let number = this.#places.size + 1;
    while (this.#places.has(`n${number}`) || this.#starting.has(`n${number}`)) number++;
    return `n${number}`;
  }

  #placeOf(id: string): Place {
    const place = this.#places.get(argument('The id', v.string(), id));
    if (place) return place;
    const message = `This test cluster has no node ${quote(id)}. Its ids are ${listed([...this.#places.keys()])}.`;
    throw new ForgeError('UNKNOWN_MEMBER', message);
  }
}
