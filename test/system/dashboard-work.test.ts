import { expect } from 'vitest';
import { throughout } from '../support/eventually.js';
import { HTTP } from '../support/http.js';
import { hasRoster, LONG } from '../support/quorum.js';
import { type Sandbox, stall, test } from '../support/sandbox.js';
import { open, soleVoter, untilAborted } from './browser.js';

async function trio(sandbox: Sandbox) {
  const n1 = await sandbox.node(soleVoter(sandbox));
  const settings = { ...HTTP, seeds: [n1.addr], quorum: { voters: ['n1'] } };
  return [n1, ...(await Promise.all(['n2', 'n3'].map((id) => sandbox.node({ ...settings, id }))))];
}

test('it shows who runs each job, and a move that came before it was opened, on a bystander', async ({ sandbox }) => {
  const [n1, n2, n3] = await trio(sandbox);
  const holderOf = async (name) => (await n1.quorum.leases()).find((lease) => lease.name === name)?.holder;
  const first = n1.singleton('billing', untilAborted);
  n1.every('report', '0 3 * * *', () => undefined);
  await expect.poll(() => holderOf('billing')).toBe('n1');
  n2.singleton('billing', untilAborted);
  await first.stop();
  await expect.poll(() => holderOf('billing')).toBe('n2');
  n3.singleton('training', untilAborted, { tags: { gpu: 'yes' } });

  const { errors, shows } = await open(sandbox, n3.httpAddr);
  await shows('#jobs tbody tr', /^trainingsingletonnobody–\nbillingsingletonn2[\d.]+ s\nreportschedulen1[\d.]+ s$/);
  await shows('#timeline', /billing moved from n1 to n2\W+singleton, released/);
  await n2.stop();
  await shows('#timeline', 'billing ended on n2');
  expect(errors).toEqual([]);
});

test('many leases fit, a filter finds any, and one that was held for long leaves a trace', async ({ sandbox }) => {
  const [n1, n2, n3] = await trio(sandbox);
  const backup = await n2.acquireLease('backup', LONG);
  await Promise.all(Array.from({ length: 300 }, (_, index) => n1.acquireLease(`order-${index}`, LONG)));
  const { page, texts, shows } = await open(sandbox, n3.httpAddr);
  await shows('#leases-key', '301 held');
  expect((await texts('#leases .name')).slice(0, 4)).toEqual(['backup', 'order-0', 'order-1', 'order-2']);
  const [frame, tenth] = await Promise.all(
    ['.scroll:has(#leases)', '#leases tbody tr:nth-child(10)'].map((part) => page.locator(part).boundingBox()),
  );
  expect(tenth.y + tenth.height).toBeLessThan(frame.y + frame.height);
  await page.getByLabel('Filter leases').fill('n1 -299');
  expect(await texts('#leases .name')).toEqual(['order-299']);

  await throughout(10_000, async () => expect((await texts('#timeline')).join()).not.toContain('order-'));
  const next = n1.acquireLease('backup', LONG);
  await backup.release();
  await next;
  await shows('#timeline', 'backup moved from n2 to n1');
});

test('the map puts each shard under its owner, and shows those that move or have none', async ({ sandbox }) => {
  const [n1, n2, n3] = await trio(sandbox);
  let finishDrain: () => void;
  const drained = new Promise<void>((resolve) => {
    finishDrain = resolve;
  });
  const run = (context) => untilAborted(context).then(() => drained);
  n2.shards('rooms', { count: 16_384, run, drainTimeoutMs: 600_000 });
  const { page, errors, shows } = await open(sandbox, n1.httpAddr);
  await shows('#shards li', 'n216,384');
  expect(await page.locator('#shards *').count()).toBeLessThan(50);
  const map = page.locator('.map');
  const { width } = await map.boundingBox();
  await map.hover({ position: { x: (width / 256) * 10.5, y: (width / 256) * 2.5 } });
  await shows('.pointed', 'shard 522: n2');

  const area = (layer) => map.locator(layer).evaluate((path) => path.getBBox().width * path.getBBox().height);
  expect([await area('.colour-0'), await area('.moving'), await area('.unowned')]).toEqual([16_384, 0, 0]);
  n3.shards('rooms', { count: 16_384, run: untilAborted });
  await shows('#shards', /\d moving: \d/);
  expect(await area('.moving')).toBeGreaterThan(0);
  finishDrain();
  await Promise.all([n2.stop(), n3.stop()]);
  await shows('#shards', '16,384 unowned: 0–16383');
  expect(await area('.unowned')).toBe(16_384);
  expect(errors).toEqual([]);
});

test('the leader is asked only once a page is open, and what it last said outlasts its silence', async ({
  sandbox,
}) => {
  const [n1, n2, n3] = await trio(sandbox);
  await hasRoster(n1, ['n1', 'n2', 'n3']);
  await n1.acquireLease('backup', LONG);
  const questions = ['listLeases', 'listGroups', 'readLease'].map((name) => stall(n3, name));
  const { shows } = await open(sandbox, n2.httpAddr);
  await shows('#leases', 'backupn1');
  stall(n2, 'listLeases');
  await shows('#work-problem', /Who runs what is not known.*What you see is from/);
  await shows('.stale #leases', 'backupn1');
  for (const question of questions) expect(question).not.toHaveBeenCalled();
});
