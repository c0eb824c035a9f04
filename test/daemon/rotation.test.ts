import { describe, expect } from 'vitest';
import { fingerprint, generateKey } from '../../dist/wire/keys.js';
import { allSee, type Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { type Sandbox, test } from '../support/sandbox.js';

const [OLD, NEW] = [generateKey(), generateKey()];
const ALL = ['n1', 'n2', 'n3'];

const writeKeys = (sandbox: Sandbox, ...keys: string[]) => sandbox.write('cluster.key', keys.join('\n'));
const row = (key: string, heldBy: string[], sealing: string[]) => ({ fingerprint: fingerprint(key), heldBy, sealing });

function expectKeys(daemon: Daemon, ...rows: object[]) {
  return eventually(async () => {
    const { keys, unanswered } = await daemon.control.call('keys');
    expect([new Set(keys), unanswered]).toEqual([new Set(rows), []]);
  });
}

describe.concurrent('a key rotation', () => {
  test('raises no suspicion, even while each step is half done, and shuts the old key out', async ({ sandbox }) => {
    const keyFile = writeKeys(sandbox, OLD);
    const daemons = await sandbox.cluster(3, { keyFile });
    const [n1, n2, n3] = daemons;
    await Promise.all(ALL.slice(1).map((id) => n1.sees(id, { phi: expect.any(Number) })));

    const allHear = () =>
      Promise.all(daemons.flatMap((by) => ALL.filter((id) => id !== by.id).map((id) => by.hears(id, 1))));

    for (const { keys, halfway, done } of [
      {
        keys: [OLD, NEW],
        halfway: [row(OLD, ALL, ALL), row(NEW, ['n1'], [])],
        done: [row(OLD, ALL, ALL), row(NEW, ALL, [])],
      },
      {
        keys: [NEW, OLD],
        halfway: [row(OLD, ALL, ['n2', 'n3']), row(NEW, ALL, ['n1'])],
        done: [row(OLD, ALL, []), row(NEW, ALL, ALL)],
      },
      { keys: [NEW], halfway: [row(OLD, ['n2', 'n3'], []), row(NEW, ALL, ALL)], done: [row(NEW, ALL, ALL)] },
    ]) {
      writeKeys(sandbox, ...keys);
      expect(await n1.json('reload')).toEqual({ changed: ['keys'], needRestart: [] });
      await allHear();
      await expectKeys(n3, ...halfway);
      for (const daemon of [n2, n3]) daemon.process.signal('SIGHUP');
      await expectKeys(n1, ...done);
    }
    await allHear();

    for (const daemon of daemons) {
      expect(ALL.map((id) => daemon.statusesOf(id))).toEqual([['ALIVE'], ['ALIVE'], ['ALIVE']]);
      expect(daemon.events({ code: 'BAD_TRAFFIC' })).toEqual([]);
      for (const key of [OLD, NEW]) expect(daemon.process.stdout).not.toContain(key);
    }

    await sandbox.node({ id: 'current', seeds: [n1.addr], keys: [NEW] });
    await allSee(daemons, 'current');
    const stale = await sandbox.node({ id: 'stale', keys: [OLD] });
    await expect(stale.join([n1.addr])).rejects.toMatchObject({ code: 'JOIN_FAILED' });
  });

  test('that is half done is named by doctor, and a bad key file changes nothing', async ({ sandbox }) => {
    const [n1, , n3] = await sandbox.cluster(3, { keyFile: writeKeys(sandbox, OLD) });

    writeKeys(sandbox, OLD, NEW.slice(0, 20));
    expect(await n3.cli('reload')).toMatchObject({ code: 2, stderr: expect.stringContaining('key 2') });
    await expectKeys(n1, row(OLD, ALL, ALL));

    writeKeys(sandbox, OLD, NEW);
    await n3.json('reload');
    const { findings } = await n1.control.call('doctor');
    expect(findings).toContainEqual(expect.objectContaining({ code: 'KEYS_DIFFER', members: ['n3'] }));
  });
});
