import { beforeAll, describe, expect } from 'vitest';
import { hasRoster, hasStatus } from '../support/quorum.js';
import { type Sandbox, sharedSandbox } from '../support/sandbox.js';
import { faultTests } from './contract/faults.js';
import { leaseRunTests } from './contract/lease-run.js';
import { leaseTests } from './contract/leases.js';
import { outageTests } from './contract/outage.js';
import { rosterTests } from './contract/roster.js';
import type { BackEnd, Stage } from './contract/stage.js';
import { workTests } from './contract/work.js';

/**
 * What the roster, leases and work promise, whichever back end keeps them.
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
  describe('work', () => workTests(stage));
  describe('the roster', () => rosterTests(stage));
  describe('under one fault', () => faultTests(stage));
  describe('without a majority', () => outageTests(stage));
}
