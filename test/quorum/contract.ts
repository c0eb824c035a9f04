import { beforeAll, describe, expect } from 'vitest';
import type { ForgeNode, NodeOptions } from '../../dist/index.js';
import type { Daemon } from '../support/daemon.js';
import { hasRoster, hasStatus } from '../support/quorum.js';
import { type Sandbox, sharedSandbox } from '../support/sandbox.js';
import { faultTests } from './contract/faults.js';
import { leaseRunTests } from './contract/lease-run.js';
import { leaseTests } from './contract/leases.js';
import { outageTests } from './contract/outage.js';
import { rosterTests } from './contract/roster.js';

/** Whatever decides for one cluster, already running. */
interface BackEnd {
  /** Every member's `quorum` setting. */
  quorum: NodeOptions['quorum'];
  /** Its own nodes, if it has any in the cluster. */
  seeds?: string[];
  /** Resolves with a function that starts it again. */
  killLeader(): Promise<() => Promise<unknown>>;
  takeMajorityAway(): Promise<unknown>;
  bringMajorityBack(): Promise<unknown>;
}

/** What the contract's tests share. None of these members votes. */
export interface Stage {
  sandbox: Sandbox;
  backEnd: BackEnd;
  /** For one more member. */
  settings: NodeOptions;
  a: ForgeNode;
  b: ForgeNode;
  daemon: Daemon;
  /** The ttl of a lease that a test waits out. */
  shortTtlMs: number;
}

/**
 * What the roster and leases promise, whichever back end keeps them.
 * `start` is given settings that must be part of the `quorum` that it returns.
 */
export function quorumContract(start: (sandbox: Sandbox, shared: { evictAfterMs: number }) => Promise<BackEnd>) {
  const sandbox = sharedSandbox();
  const stage = { sandbox, shortTtlMs: 3000 } as Stage;

  beforeAll(async () => {
    stage.backEnd = await start(sandbox, { evictAfterMs: 1000 });
    const { quorum, seeds = [] } = stage.backEnd;
    stage.a = await sandbox.node({ id: 'a', quorum, seeds });
    stage.settings = { quorum, seeds: [stage.a.addr] };
    [stage.b, stage.daemon] = await Promise.all([
      sandbox.node({ id: 'b', ...stage.settings }),
      sandbox.daemon({ id: 'daemon', ...stage.settings }).start(),
    ]);
    for (const node of [stage.a, stage.b, stage.daemon]) {
      await hasStatus(node, { quorate: true });
      await hasRoster(node, expect.arrayContaining(['a', 'b', 'daemon']));
    }
  }, 120_000);

  describe('a lease', () => leaseTests(stage));
  describe('lease run', () => leaseRunTests(stage));
  describe('the roster', () => rosterTests(stage));
  describe('under one fault', () => faultTests(stage));
  describe('without a majority', () => outageTests(stage));
}
