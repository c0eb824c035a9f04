import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { quorumContract } from '../quorum/contract.js';
import { eventually, throughout } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { hasProblem, hasRoster, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { type Sandbox, test } from '../support/sandbox.js';
import { relayTo } from './store-fixtures.js';

/** One running server of a shared store. */
export interface StoreServer {
  url: string;
  dataDir: string;
  /** The `quorum` setting for reaching it at this URL. */
  quorumAt(url: string): object;
  crash(): Promise<unknown>;
  start(): Promise<unknown>;
}

const leads = (node, id = node.id) => hasStatus(node, { role: 'leader', leader: id });

/** The quorum's contract, and what a shared store promises besides. No node here is given a seed. */
export function storeContract(start: (sandbox: Sandbox) => Promise<StoreServer>) {
  describe.for(['startNode', 'connect'])('any quorum, through %s', (way) =>
    quorumContract(async (sandbox, shared) => {
      const store = await start(sandbox);
      return {
        quorum: { ...store.quorumAt(store.url), ...shared },
        async killLeader({ settings, a }) {
          const leader = await sandbox.daemon({ id: 'doomed', ...settings }).start();
          await eventually(() => a.quorum.transfer('doomed'));
          await leader.process.end('SIGKILL');
          return async () => undefined;
        },
        takeMajorityAway: store.crash,
        bringMajorityBack: store.start,
      };
    }, way === 'connect'),
  );

  async function started(sandbox: Sandbox, settings = {}) {
    const store = await start(sandbox);
    return { store, quorum: { ...store.quorumAt(store.url), ...settings } };
  }

  describe('a shared store', () => {
    test('brings nodes together that start at once, and then only its leader holds a connection', async ({
      sandbox,
    }) => {
      const { store } = await started(sandbox);
      const relays = await Promise.all(['a', 'b', 'c'].map(() => relayTo(sandbox, store.url)));
      const nodes = await Promise.all(
        relays.map(({ url }, n) => sandbox.node({ id: 'abc'[n], quorum: store.quorumAt(url) })),
      );
      for (const node of nodes) await hasRoster(node, ['a', 'b', 'c']);
      await eventually(async () => {
        const statuses = await Promise.all(nodes.map((node) => node.quorum.status()));
        expect(relays.map(({ connections }) => connections > 0)).toEqual(statuses.map(({ role }) => role === 'leader'));
      });
    });

    test('serves waiters in order, and a ttl under a second', async ({ sandbox }) => {
      const node = await sandbox.node({ id: 'a', quorum: (await started(sandbox)).quorum });
      const first = await node.acquireLease('job', LONG);
      const served = [];
      const rivals = [1, 2, 3, 4, 5].map((n) =>
        node.acquireLease('job', LONG).then((lease) => served.push(n) && lease.release()),
      );
      await first.release();
      await Promise.all(rivals);
      expect(served).toEqual([1, 2, 3, 4, 5]);
      await eventually(() => node.acquireLease('brief', { ttlMs: 500 }));
    });

    test('may crash and return without the loss of a lease', async ({ sandbox }) => {
      const { store, quorum } = await started(sandbox);
      const [a, b] = await Promise.all(['a', 'b'].map((id) => sandbox.node({ id, quorum })));
      const lease = await a.acquireLease('kept', LONG);
      await store.crash();
      await hasProblem(b, 'cannot be used');
      await store.start();
      expect(await nextToken(b)).toBeGreaterThan(lease.token);
      expect([lease.isValid(), await b.quorum.leases()]).toMatchObject([true, [{ token: lease.token }]]);
    });

    test('replaces a leader that reaches its peers but not the store, which then holds leases as any member', async ({
      sandbox,
    }) => {
      const { store, quorum } = await started(sandbox);
      const relay = await relayTo(sandbox, store.url);
      const a = await sandbox.node({ id: 'a', quorum: store.quorumAt(relay.url) });
      const lease = await a.acquireLease('kept', LONG);
      const b = await sandbox.node({ id: 'b', quorum });
      await hasRoster(b, ['a', 'b']);
      relay.swallows = () => true;
      await leads(b);
      await hasStatus(a, { role: 'member', leader: 'b', quorate: true });
      expect([(await nextToken(a)) > lease.token, lease.isValid()]).toEqual([true, true]);
    });

    test('replaces a leader that reaches the store but not its peers, and is not taken back by it', async ({
      sandbox,
    }) => {
      const { quorum } = await started(sandbox);
      const keys = [generateKey()];
      const a = await sandbox.daemon({ id: 'a', quorum, keys }).start();
      await leads(a);
      const [b] = await Promise.all(['b', 'c'].map((id) => sandbox.node({ id, quorum, keys })));
      await hasRoster(b, ['a', 'b', 'c']);
      await a.configure({ keys: [generateKey()] }).control.call('reload');
      await hasProblem(a, 'but this node does not hear it');
      expect(await nextToken(b)).toBeGreaterThan(0);
      await throughout(5000, async () => expect((await a.control.call('status')).role).toBe('member'));
    });

    test.for(['SIGTERM', 'SIGKILL'])(
      'outlasts the replacement of every node by new names, after %s',
      async (signal, { sandbox }) => {
        const { quorum } = await started(sandbox);
        const old = await Promise.all(['old1', 'old2'].map((id) => sandbox.daemon({ id, quorum }).start()));
        await hasRoster(old[0], ['old1', 'old2']);
        const token = await nextToken(old[1]);
        await Promise.all(old.map(({ process }) => process.end(signal)));
        const [fresh] = await Promise.all(['new1', 'new2'].map((id) => sandbox.node({ id, quorum })));
        expect(await nextToken(fresh)).toBeGreaterThan(token);
        await hasRoster(fresh, ['new1', 'new2', 'old1', 'old2']);
      },
    );

    test.for([
      ['emptied', 'running'],
      ['restored', 'running'],
      ['restored', 'stopped'],
    ])('that is %s while its node is %s is noticed, and tokens still rise', async ([fate, state], { sandbox }) => {
      const maxLeaseTtlMs = 3000;
      const { store, quorum } = await started(sandbox, { maxLeaseTtlMs });
      const backup = join(sandbox.dir, 'backup');
      const daemon = await sandbox.daemon({ id: 'a', quorum }).start();
      let token = await nextToken(daemon);
      await store.crash();
      execFileSync('cp', ['-a', store.dataDir, backup]);
      await store.start();
      for (let grants = 0; grants < 10; grants++) token = await nextToken(daemon);

      if (state === 'stopped') await daemon.process.end();
      await store.crash();
      rmSync(store.dataDir, { recursive: true });
      if (fate === 'restored') execFileSync('cp', ['-a', backup, store.dataDir]);
      const lostAtMs = performance.now();
      await store.start();
      if (state === 'stopped') await daemon.start();
      expect(await nextToken(daemon)).toBeGreaterThan(token);
      expect(performance.now() - lostAtMs).toBeGreaterThan(maxLeaseTtlMs);
      await daemon.logged({ code: 'STORE_RESTORED' });
      await hasRoster(daemon, ['a']);
    });

    test('that comes back empty from a silence is reached by a node that knew it before a newcomer leads', async ({
      sandbox,
    }) => {
      const { store } = await started(sandbox);
      const relay = await relayTo(sandbox, store.url);
      // A long timeout, so that the order does not hang on this machine's speed.
      const settings = { maxLeaseTtlMs: 3000, electionTimeoutMs: 3000 };
      const a = await sandbox.node({ id: 'a', quorum: { ...store.quorumAt(relay.url), ...settings } });
      const token = await nextToken(a);
      relay.swallows = () => true;
      await hasStatus(a, { role: 'member' });
      const empty = await start(sandbox);
      const { length } = relay.requests;
      await eventually(() => expect(relay.requests.length).toBeGreaterThan(length));
      relay.failOver(empty.url);
      const newcomer = await sandbox.node({ id: 'b', quorum: { ...store.quorumAt(relay.url), ...settings } });
      expect(await nextToken(newcomer)).toBeGreaterThan(token);
    });

    test('has its leader hand over when it is cordoned or asked, and refuses the commands for voters', async ({
      sandbox,
    }) => {
      const { quorum } = await started(sandbox);
      const a = await sandbox.daemon({ id: 'a', quorum }).start();
      await leads(a);
      expectFailure(await a.cli('quorum', 'transfer'), 1, 'VOTER_CHANGE_REFUSED', 'No other member');
      const b = await sandbox.node({ id: 'b', quorum });
      await hasRoster(b, ['a', 'b']);
      await b.cordon('a');
      await leads(b);
      await b.uncordon('a');
      await eventually(() => b.quorum.transfer('a'));
      await leads(a);
      for (const command of ['add b', 'remove a', 'recover --yes'])
        expectFailure(await a.cli('quorum', ...command.split(' ')), 1, 'NOT_SUPPORTED', 'only for embedded voters');
    });

    test('keeps clusters apart, and many leases with long names whole through a change of leader', async ({
      sandbox,
    }) => {
      const { quorum } = await started(sandbox);
      const cluster = `${sandbox.defaults.cluster}/log'é`;
      const [a, other] = await Promise.all([
        sandbox.node({ id: 'a', quorum }),
        sandbox.node({ id: 'b', quorum, cluster }),
      ]);
      const names = Array.from({ length: 3000 }, (_, n) => `${1000 + n}'\\é😀`.padEnd(100, '.'));
      await Promise.all([other.acquireLease(names[0], LONG), ...names.map((name) => a.acquireLease(name, LONG))]);
      const before = await eventually(() => a.quorum.leases());
      const c = await sandbox.node({ id: 'c', quorum });
      await eventually(() => a.quorum.transfer('c'));
      expect(before.map(({ name }) => name)).toEqual(names);
      expect(await eventually(() => c.quorum.leases())).toEqual(before);
      await hasRoster(other, ['b']);
    });
  });
}
