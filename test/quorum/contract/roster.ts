import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.js';
import { expectFailure } from '../../support/program.js';
import { rosterOf } from '../../support/quorum.js';
import type { Stage } from './stage.js';

export function rosterTests(stage: Stage) {
  const isListed = (id: string, expected: boolean) =>
    eventually(async () => {
      for (const node of [stage.a, stage.b, stage.daemon]) expect((await rosterOf(node)).includes(id)).toBe(expected);
    });

  async function admitted(id: string) {
    const daemon = await stage.sandbox.daemon({ id, ...stage.settings }).start();
    await isListed(id, true);
    return daemon;
  }

  test('is the same on every member', async () => {
    await eventually(async () => {
      const listed = await stage.daemon.json('roster', 'ls');
      expect(listed).toEqual({
        epoch: expect.any(Number),
        members: expect.arrayContaining([{ id: 'a' }, { id: 'b' }]),
      });
      expect([await stage.a.quorum.roster(), await stage.b.quorum.roster()]).toEqual([listed, listed]);
    });
    expect((await stage.daemon.cli('roster', 'ls')).stdout).toMatch(/^ID\na\nb\n.*on the roster, epoch \d+\n$/s);
  });

  test('admits a newcomer and evicts it once it has been DEAD long enough, each with an event and a higher epoch', async () => {
    const events = [];
    stage.b.on('roster', (event) => events.push(event));
    await (await admitted('passing')).process.end('SIGKILL');
    await isListed('passing', false);

    const admission = events.find(({ admitted }) => admitted.includes('passing'));
    const eviction = events.find(({ evicted }) => evicted.includes('passing'));
    expect(eviction.epoch).toBeGreaterThan(admission.epoch);
  });

  // A cordon rules out automatic eviction, so in the next two only the command can have done it.
  test('keeps a cordoned member that is DEAD, until it is evicted by hand', async () => {
    const serviced = await admitted('serviced');
    await stage.a.cordon('serviced');
    await stage.daemon.sees('serviced', { cordoned: true });
    await serviced.process.end();
    await stage.daemon.sees('serviced', { status: 'DEAD' });
    // One that died later has been evicted, so its time has passed too.
    await (await admitted('later')).process.end();
    await isListed('later', false);
    expect(await rosterOf(stage.a)).toContain('serviced');

    expect(await stage.daemon.json('roster', 'evict', 'serviced')).toEqual({ id: 'serviced', evicted: true });
    await isListed('serviced', false);
  });

  test('drops a member that leaves', async () => {
    const leaver = await admitted('leaver');
    await leaver.control.call('cordon', { id: 'leaver' });
    expect(await leaver.json('leave')).toEqual({ left: true });
    expect(await leaver.process.exited).toMatchObject({ code: 0, stderr: '' });
    await isListed('leaver', false);
  });

  test('refuses to evict a live member, or a stranger', async () => {
    expectFailure(await stage.daemon.cli('roster', 'evict', 'a'), 1, 'MEMBER_NOT_DEAD', 'ALIVE');
    expectFailure(await stage.daemon.cli('roster', 'evict', 'nobody'), 1, 'UNKNOWN_MEMBER', 'nobody');
  });
}
