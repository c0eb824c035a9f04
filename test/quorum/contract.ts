import { beforeAll, describe, expect } from 'vitest';
import { hasRoster, hasStatus } from '../support/quorum.js';
import { Sandbox, sharedSandbox } from '../support/sandbox.js';
import { faultTests } from './contract/faults.js';
import { leaseRunTests } from './contract/lease-run.js';
import { leaseTests } from './contract/leases.js';
import { outageTests } from './contract/outage.js';
import { requestTests } from './contract/requests.js';
import { rosterTests } from './contract/roster.js';
import type { BackEnd, Stage } from './contract/stage.js';
import { workTests } from './contract/work.js';

/**
 * What the roster, leases and work promise, whichever back end keeps them.
 * `start` is given settings that must be part of the `quorum` that it returns.
 */
export function quorumContract(
  start: (sandbox: Sandbox, shared: { evictAfterMs: number }) => Promise<BackEnd>,
  isConnected = false,
) {
  const sandbox = sharedSandbox();
  const stage = {
    sandbox,
    shortTtlMs: 3000,
    isConnected,
    member: (id) => sandbox[isConnected ? 'client' : 'node']({ id, ...stage.settings }),
    scriptOf: async (id) =>
      isConnected
        ? Sandbox.connecting(await sandbox.daemon({ id, ...stage.settings }).start())
        : `import { startNode } from 'forge-cluster';
          const node = await startNode(${JSON.stringify({ ...sandbox.defaults, ...stage.settings, id })});`,
  } as Stage;

  beforeAll(async () => {
    stage.backEnd = await start(sandbox, { evictAfterMs: 1000 });
    const { quorum, seeds = [] } = stage.backEnd;
    stage.settings = { quorum, seeds };
    stage.a = await stage.member('a');
    stage.settings = { quorum, seeds: [stage.a.addr] };
    [stage.b, stage.daemon] = await Promise.all([
      stage.member('b'),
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
  describe('a shard’s request', () => requestTests(stage));
  describe('the roster', () => rosterTests(stage));
  describe('under one fault', () => faultTests(stage));
  describe('without a majority', () => outageTests(stage));
}
