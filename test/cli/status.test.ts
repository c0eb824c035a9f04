import { once } from 'node:events';
import { expect } from 'vitest';
import { summaryText } from '../../dist/cli/status.js';
import { eventually } from '../support/eventually.js';
import { test } from '../support/sandbox.js';

test('status says who runs what, and then what has gone wrong', async ({ sandbox }) => {
  const quorum = { voters: ['n1'] };
  const [n1, n2] = await sandbox.cluster(2, { quorum });
  const app = await sandbox.node({ id: 'app', seeds: [n1.addr], quorum });
  const run = ({ signal }) => once(signal, 'abort');
  const shows = (pattern: RegExp) =>
    eventually(async () =>
      expect(await n1.cli('status')).toMatchObject({ code: 0, stdout: expect.stringMatching(pattern) }),
    );
  app.singleton('bill\u202eing', run);
  app.every('report', '1h', run);
  const rooms = app.shards('rooms', { count: 8, run });
  await app.acquireLease('lock');
  await shows(
    /Members +3 ALIVE\nQuorum +quorate, leader n1.*\nWork +1 singleton, 1 schedule, 1 group of shards, 1 lease\n/,
  );
  await shows(/bill\\u202eing +singleton +app\nreport +schedule +app\n\nrooms: 8 shards, all owned/);

  await n2.process.end('SIGKILL');
  await rooms.stop();
  await shows(/n2 +DEAD +crashed.*MEMBER_DOWN: .*n2.*SHARDS_UNOWNED: 8 of the 8 shards/s);
  const summary = JSON.parse((await n1.cli('status', '--json')).stdout);
  expect(summary).toMatchObject({
    node: { id: 'n1', ready: true },
    quorum: { leader: 'n1' },
    groups: [{ name: 'rooms' }],
  });
});

test('status works without a quorum, and without a leader', async ({ sandbox }) => {
  const lone = await sandbox.daemon({ id: 'lone' }).start();
  expect((await lone.cli('status')).stdout).toMatch(/Members +1 ALIVE\nQuorum +off\n/);
  const waiting = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1', 'n2', 'n3'] } }).start();
  expect((await waiting.cli('status')).stdout).toMatch(/NOT quorate.*Work +not known.*NO_QUORUM: /s);
});

test('status shows work that fails or runs nowhere in a connected process', async ({ sandbox }) => {
  const daemon = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start();
  const worker = await sandbox.connect(daemon);
  worker.on('warning', () => undefined);
  worker.singleton('billing', () => Promise.reject(new Error('no database')));
  worker.singleton('render', () => undefined, { tags: { role: 'gpu' } });
  await expect
    .poll(async () => (await daemon.cli('status')).stdout)
    .toMatch(/render +singleton +nobody.*JOB_UNOWNED: Nobody runs .*render/s);
  await expect.poll(async () => (await daemon.cli('status')).stdout).toMatch(/WORK_FAILED: \S+ ago: .*no database/);
});

test('status fits one screen in a cluster of any size', () => {
  const many = (make) => Array.from({ length: 10_000 }, (_, at) => make(`x${at}`));
  const text = summaryText({
    node: { id: 'n1', cluster: 'forge', addr: 'a:1', ready: true },
    members: many((id) => ({ id, status: 'ALIVE', ready: false })),
    quorum: { quorate: true, leader: 'n1', term: 1, voters: [], missing: [] },
    jobs: many((name) => ({ name, holder: 'n1', kind: 'singleton' })),
    leases: [],
    groups: [],
    problems: [],
  });
  expect(text.split('\n').length).toBeLessThan(30);
  expect(text).toContain('and 9992 more: see "forge-cli lease ls"');
  expect(text).toContain('Nothing is known to be wrong.');
});
