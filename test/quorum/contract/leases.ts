import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import { eventually, throughout } from '../../support/eventually.js';
import { LONG, leasesOf } from '../../support/quorum.js';
import { engineOf } from '../../support/sandbox.js';
import type { Stage } from './stage.js';

const STILL_WAITING = { name: 'TimeoutError' };

export function leaseTests(stage: Stage) {
  const held = async (name: string) => (await leasesOf(stage.b)).find((lease) => lease.name === name);

  // A client cannot choose its claims. test/api/session.test.ts does it by hand.
  test.skipIf(stage.isConnected)(
    'belongs to the node that claimed it, whoever else uses its claim or its token',
    async () => {
      const terms = { name: 'claimed', claim: 'the same' };
      const untilAnswered = (node, { type, ...input }) =>
        eventually(async () => {
          const { verdicts } = await engineOf(node).call(type, { claims: [{ ...terms, ...input }], sentAtMs: 0 });
          expect(verdicts?.[0].type).not.toBe('failed');
          return verdicts?.[0];
        });
      const { token } = await eventually(async () => {
        const result = await untilAnswered(stage.a, { type: 'acquire', ...LONG });
        expect(result.type).toBe('held');
        return result;
      });
      expect(await untilAnswered(stage.b, { type: 'acquire', ...LONG })).toEqual({ type: 'queued' });
      expect(await untilAnswered(stage.b, { type: 'renew', token })).toEqual({ type: 'notHeld' });
      expect(await untilAnswered(stage.a, { type: 'renew', token, claim: 'another' })).toEqual({ type: 'notHeld' });
      await untilAnswered(stage.b, { type: 'release' });
      await untilAnswered(stage.a, { type: 'release', name: 'another' });
      expect(await untilAnswered(stage.a, { type: 'renew', token })).toEqual({ type: 'held', token });
      await untilAnswered(stage.a, { type: 'release' });
    },
  );

  /** A program with a node of its own. It takes the lease that is named after it, prints the token, and goes on. */
  async function holder(id: string, then: string) {
    const program = stage.sandbox.script(`
      import { readSync } from 'node:fs';
      ${await stage.scriptOf(id)}
      const lease = await node.acquireLease('${id}', { ttlMs: ${stage.shortTtlMs} });
      const blockUntilInput = () => readSync(0, Buffer.alloc(1));
      console.log(lease.token);
      ${then};
      console.log(lease.isValid());
      if (!lease.signal.aborted) await new Promise((resolve) => lease.signal.addEventListener('abort', resolve));
      console.log(JSON.stringify(lease.signal.reason.code));
      await node.leave();
    `);
    await program.printed(/^\d+\n/);
    return program;
  }

  describe.concurrent('on a name of its own', () => {
    test('is listed while it is held, and passes to a waiting rival when it is released', async () => {
      const first = await stage.a.acquireLease('passed on', LONG);
      const rival = stage.b.acquireLease('passed on', LONG);
      await throughout(500, async () => expect(await Promise.race([rival, 'waiting'])).toBe('waiting'));
      expect(await stage.daemon.json('lease', 'ls')).toContainEqual({
        name: 'passed on',
        holder: 'a',
        token: first.token,
        ...LONG,
      });
      expect((await stage.daemon.cli('lease', 'ls')).stdout).toMatch(new RegExp(`passed on +a +${first.token} +1m`));

      await first.release();
      expect(first.isValid()).toBe(false);
      expect(first.signal.reason).toMatchObject({ code: 'LEASE_RELEASED' });
      await eventually(async () => expect(await held('passed on')).toMatchObject({ holder: 'b' }));
      const second = await rival;
      expect(second.token).toBeGreaterThan(first.token);

      await first.release();
      expect(await held('passed on')).toMatchObject({ token: second.token });
      await second[Symbol.asyncDispose]();
      expect(await held('passed on')).toBeUndefined();
    });

    test('has one holder at a time under contention, each with a higher token', async () => {
      const leases = [];
      const contend = async (node) => {
        for (let turn = 0; turn < 10; turn++) {
          const lease = await node.acquireLease('contended', LONG);
          expect(leases.filter((earlier) => earlier.isValid())).toEqual([]);
          expect(lease.token).toBeGreaterThan(leases.at(-1)?.token ?? 0);
          leases.push(lease);
          await held('contended');
          await lease.release();
        }
      };
      await Promise.all([stage.a, stage.a, stage.b, stage.b].map(contend));
      expect(leases.every(({ token }) => Number.isSafeInteger(token))).toBe(true);
    });

    test('is renewed past its ttl, which is 5 s by default', async () => {
      const lease = await stage.a.acquireLease('renewed');
      await expect(stage.b.acquireLease('renewed', { signal: AbortSignal.timeout(6000) })).rejects.toMatchObject(
        STILL_WAITING,
      );
      expect(lease.isValid()).toBe(true);
      expect(await held('renewed')).toMatchObject({ token: lease.token, ttlMs: 5000 });
      await lease.release();
    });

    test('has one listener on a signal, however many wait on it, and none afterwards', async () => {
      const first = await stage.a.acquireLease('one signal', LONG);
      const abort = new AbortController();
      const rivals = Array.from({ length: 12 }, () => stage.b.acquireLease('one signal', { signal: abort.signal }));
      expect(getEventListeners(abort.signal, 'abort')).toHaveLength(1);
      abort.abort('enough');
      expect(await Promise.allSettled(rivals)).toEqual(Array(12).fill({ status: 'rejected', reason: 'enough' }));
      expect(getEventListeners(abort.signal, 'abort')).toEqual([]);
      await first.release();
    });

    test('is not left to a rival that gave up, and a signal has no say once it is granted', async () => {
      const afterGrant = new AbortController();
      const first = await stage.a.acquireLease('aborted', { ...LONG, signal: afterGrant.signal });
      afterGrant.abort();
      await expect(stage.b.acquireLease('aborted', { signal: AbortSignal.abort('never mind') })).rejects.toBe(
        'never mind',
      );
      await expect(
        stage.b.acquireLease('aborted', { ...LONG, signal: AbortSignal.timeout(300) }),
      ).rejects.toMatchObject(STILL_WAITING);
      expect(first.isValid()).toBe(true);

      await first.release();
      await (await stage.a.acquireLease('aborted', { signal: AbortSignal.timeout(40_000) })).release();
    });

    test('is released when its node stops, and the node’s waits end', async () => {
      const node = await stage.member('stopping');
      const lease = await node.acquireLease('stopped', LONG);
      const waiting = node.acquireLease('stopped', LONG).catch((error) => error);
      await node.stop();

      expect(lease.isValid()).toBe(false);
      expect([lease.signal.reason, await waiting]).toMatchObject([{ code: 'STOPPED' }, { code: 'STOPPED' }]);
      await expect(node.acquireLease('stopped')).rejects.toMatchObject({ code: 'STOPPED' });
      await eventually(async () => expect(await held('stopped')).toBeUndefined());
      await stage.sandbox.daemonOf(node)?.process.end();
    });

    test('is lost by a blocked main thread, while the node stays ALIVE', async () => {
      const program = await holder('blocked', 'blockUntilInput()');
      const rival = await stage.a.acquireLease('blocked');
      expect(await stage.a.members()).toContainEqual(expect.objectContaining({ id: 'blocked', status: 'ALIVE' }));

      program.child.stdin.write('\n');
      await program.exited;
      expect(program.jsonLines).toEqual([expect.toSatisfy((token) => token < rival.token), false, 'LEASE_LOST']);
      await rival.release();
    });

    test('is invalid at the first look after a freeze, and the rival’s token is higher', async () => {
      const program = await holder('frozen', `process.kill(process.pid, 'SIGSTOP')`);
      const rival = await stage.a.acquireLease('frozen');

      program.signal('SIGCONT');
      await program.exited;
      expect(program.jsonLines).toEqual([expect.toSatisfy((token) => token < rival.token), false, 'LEASE_LOST']);
      expect(await held('frozen')).toMatchObject({ token: rival.token });
      await rival.release();
    });

    test.for([
      ['', {}],
      ['x'.repeat(1000), {}],
      [7, {}],
      ['job', { ttlMs: 0 }],
      ['job', { ttlMs: 5000.5 }],
      ['job', { ttlMs: 60_001 }],
      ['job', { ttlMs: '5s' }],
      ['job', { ttl: 5000 }],
      ['job', { signal: true }],
    ])('is refused on bad terms: case %#', async ([name, options]) => {
      await expect(stage.a.acquireLease(name, options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    });
  });

  test('stays with a cordoned node, which gets no new one until it is uncordoned', async () => {
    const { a, b } = stage;
    const kept = await b.acquireLease('kept', LONG);
    await a.cordon('b');
    // Gossip takes a moment to bring the cordon to whoever grants.
    await eventually(() =>
      expect(
        b.acquireLease('new', { signal: AbortSignal.timeout(1000) }).then((lease) => lease.release()),
      ).rejects.toMatchObject(STILL_WAITING),
    );
    const waiting = b.acquireLease('new');
    await (await a.acquireLease('new')).release();
    await throughout(500, async () => expect(await Promise.race([waiting, 'waiting'])).toBe('waiting'));
    expect(await held('kept')).toMatchObject({ token: kept.token });

    await a.uncordon('b');
    await Promise.all([(await waiting).release(), kept.release()]);
  });
}
