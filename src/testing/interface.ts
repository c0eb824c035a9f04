import type { NodeOptions } from '../config/gen/options.js';
import type { ForgeNode, Plain } from '../node/forge-node.js';
import type { WaitOptions } from '../node/work.js';

/** The settings that mean something in a test cluster. */
export type TestSettings = Pick<
  Plain<NodeOptions>,
  'tags' | 'gossip' | 'detector' | 'suspectTimeoutMs' | 'majorityGraceMs' | 'reapAfterMs' | 'quorum'
>;

export interface TestClusterOptions {
  /** How many, from 1 to 100. Their ids are n1, n2 and so on. Default: 3. */
  readonly nodes?: number;
  /** Picks every delay and every random choice. Default: 1. */
  readonly seed?: number;
  /** The cluster's wall clock once it has formed, which schedules go by. Default: the start of 2030, UTC. */
  readonly now?: Date | number;
  /**
   * For every node. By default the first five are the voters. A cluster of two, which could lose no voter, is on a
   * simulated PostgreSQL, as is one whose `quorum` has any `postgres` URL.
   */
  readonly settings?: TestSettings;
  /** Keeps a test's fake timers in step with the cluster, as in `advanceTimers: vi.advanceTimersByTimeAsync`. */
  readonly advanceTimers?: (ms: number) => unknown;
}

/** Time passes only in `advance`, and while the test awaits a call on the cluster or on one of its nodes. */
export interface TestCluster extends AsyncDisposable {
  /** The latest node of each id, running or not, in the order in which they first started. */
  readonly nodes: ForgeNode[];
  /** The cluster's wall clock, as a Unix time in ms. */
  readonly now: number;
  /** Lets so much time pass. */
  advance(ms: number): Promise<void>;
  /** For work to wait with. It ends in the cluster's time, and not while its node is paused. */
  sleep(ms: number, options?: WaitOptions): Promise<void>;
  /** As kill -9. Its work cannot be killed, so that loses its lease at once, and its signal aborts with `LEASE_LOST`. */
  crash(id: string): void;
  /** As SIGSTOP, but your own timers go on. `isValid()` turns false as its leases run out, and signals abort only once it resumes. */
  pause(id: string): void;
  /** As SIGCONT. */
  resume(id: string): void;
  /** Drops all packets between the sides. One side alone is cut off from everything else, PostgreSQL included. A new node joins the last side. */
  partition(...sides: (readonly string[])[]): void;
  /** Ends every partition and every pause. */
  heal(): void;
  /** Starts a new node, or one that has crashed or stopped, on its old disk. */
  start(id?: string): Promise<ForgeNode>;
  /** Heals the cluster, and stops every node as on SIGTERM. */
  stop(): Promise<void>;
}
