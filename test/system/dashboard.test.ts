import { join } from 'node:path';
import { expect } from 'vitest';
import { crowd, HTTP } from '../support/http.js';
import { BRISK, test } from '../support/sandbox.js';
import { open, soleVoter, untilAborted } from './browser.js';

test('markup in ids, tags, reasons and lease names is shown as text, history included', async ({ sandbox }) => {
  const [id, key, value] = ['<img src=x onerror=alert(1)>', '<u>key</u>', '"><script>alert(2)</script>'];
  const [reason, lease] = ['</td><marquee>disks &amp; fans', '<iframe>'];
  const settings = { ...HTTP, quorum: { voters: [id] } };
  const node = await sandbox.node({ ...settings, id, tags: { [key]: value }, dataDir: join(sandbox.dir, 'n1') });
  await sandbox.node({ ...settings, id: '<u>n2', seeds: [node.addr] });
  await node.acquireLease(lease, { ttlMs: 60_000 });
  await node.cordon(id, { reason });
  await node.setReady(false);

  const { page, errors, hosts, shows } = await open(sandbox, node.httpAddr);
  for (const text of [id, `${key}=${value}`, reason, 'not ready']) await shows('#members', text);
  for (const text of [`${id} cordoned`, `${id} leads`, '<u>n2']) await shows('#timeline', text);
  await shows('#summary', reason);
  await shows('#phi', '<u>n2');
  await shows('#quorum', `Leader${id}`);
  await shows('#leases', `${lease}${id}`);
  expect(await page.locator('main :is(img, u, script, marquee, iframe)').count()).toBe(0);
  expect(errors).toEqual([]);
  expect([...hosts]).toEqual([node.httpAddr]);
});

test('a frozen peer shows in the chart, the table and the timeline', async ({ sandbox }) => {
  // A long suspicion, since a busy machine samples phi less often.
  const [n1, , n3] = await sandbox.cluster(3, { ...HTTP, ...BRISK, majorityGraceMs: 8000, suspectTimeoutMs: 8000 });
  const { page, errors, shows } = await open(sandbox, n1.httpAddr);
  await shows('h1', 'All 3 members alive');
  await shows('#phi', /n3gaps \d+/);

  n3.process.signal('SIGSTOP');
  await shows('#members tr:first-child', 'n3DEADwent silent');
  await shows('#timeline', /n3 went silent\W+DEAD.*n3 went silent\W+SUSPECT/);
  const lane = page.locator('.lane', { hasText: 'n3' });
  const [spike, threshold] = await Promise.all(
    ['.line.suspect', '.threshold'].map((part) => lane.locator(part).evaluate((path) => path.getBBox().y)),
  );
  expect(await lane.locator('.line.suspect').getAttribute('d')).toMatch(/^M/);
  expect(spike).toBeLessThan(threshold);

  n3.process.signal('SIGCONT');
  await shows('#timeline', 'n3 answers again');
  await shows('h1', 'All 3 members alive');
  expect(errors).toEqual([]);
});

test('it says when its node is frozen or gone, and recovers by itself', async ({ sandbox }) => {
  const daemon = await sandbox.daemon({ ...HTTP, id: 'n1' }).start();
  const http = daemon.httpAddr;
  const { page, errors, shows } = await open(sandbox, http);
  await shows('#link', 'Live');

  daemon.process.signal('SIGSTOP');
  await shows('#lost:visible', 'does not answer');
  daemon.process.signal('SIGCONT');
  await shows('#link', 'Live');

  await daemon.process.end('SIGKILL');
  await shows('#lost:visible', /cannot be reached. What you see is from \d+ \w+ \d\d:\d\d/);
  await daemon.configure({ http, tags: { life: 'second' } }).start();
  await shows('#members', 'life=second');
  await expect.poll(() => page.locator('#lost').isVisible()).toBe(false);
  expect(errors).toEqual([]);
});

test('among a thousand members, trouble comes first and the filters find any', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  await crowd(sandbox, node, 1000);
  await node.cordon('m777', { reason: 'New Disks' });
  const { page, errors, texts, shows } = await open(sandbox, node.httpAddr);
  const ids = () => texts('#members .name');
  await shows('h1', 'All 1,001 members alive');
  await shows('#phi', /m\d+/);
  await expect.poll(async () => (await ids()).slice(0, 3)).toEqual(['m777', 'm1', 'm2']);
  expect(await ids()).toHaveLength(100);
  await page.getByRole('button', { name: 'Show more' }).click();
  expect(await ids()).toHaveLength(200);

  for (const [words, found] of [
    ['M1000', ['m1000']],
    ['rack=r39 m96', ['m960']],
    ['new disks', ['m777']],
    ['(', []],
  ]) {
    await page.getByLabel('Filter members').fill(words);
    expect(await ids()).toEqual(found);
  }
  await page.getByLabel('Filter members').clear();
  await page.getByRole('button', { name: 'Cordoned' }).press('Enter');
  expect(await ids()).toEqual(['m777']);
  await node.cordon('m5');
  await expect.poll(ids).toEqual(['m5', 'm777']);
  expect(await texts(':focus')).toEqual(['Cordoned 2']);
  expect(errors).toEqual([]);
});

test('it follows light and dark, and fits a phone even with the longest id', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n'.repeat(128) });
  const { page, shows } = await open(sandbox, node.httpAddr);
  await shows('h1', '1 of 1 member alive');
  const isInkLighter = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.locator('html').evaluate((root) => {
      const { color, backgroundColor } = getComputedStyle(root);
      return Number(color.match(/\d+/)) > Number(backgroundColor.match(/\d+/));
    });
  };
  expect([await isInkLighter('light'), await isInkLighter('dark')]).toEqual([false, true]);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.locator('html').evaluate((root) => root.scrollWidth)).toBe(390);
});

test('a phone shows every column of a member, and the work too', async ({ sandbox }) => {
  const node = await sandbox.node({ ...soleVoter(sandbox), tags: { zone: 'a' } });
  node.singleton('s'.repeat(128), untilAborted);
  node.shards('g'.repeat(128), { count: 100, run: untilAborted });
  await node.acquireLease('l'.repeat(128));
  const { page, shows } = await open(sandbox, node.httpAddr);
  await page.setViewportSize({ width: 390, height: 800 });
  await Promise.all([shows('#jobs', 'sss'), shows('#leases', 'lll'), shows('#shards', 'n1100')]);
  const boxes = await page
    .locator('td, .map')
    .evaluateAll((cells) => cells.map((cell) => cell.getBoundingClientRect().toJSON()));
  expect(boxes).toHaveLength(6 + 3 + 4 + 1);
  expect(boxes.filter(({ width, right }) => width === 0 || right > 390)).toEqual([]);
});

test('the filter knows states, and survives a reload with the view', async ({ sandbox }) => {
  const n1 = await sandbox.node({ ...HTTP, id: 'n1' });
  const [n2] = await Promise.all(['n2', 'n3'].map((id) => sandbox.node({ id, seeds: [n1.addr] })));
  const { page, texts, shows } = await open(sandbox, n1.httpAddr);
  const ids = () => texts('#members .name');
  await shows('h1', 'All 3');
  await n1.cordon('n3');
  await n2.stop();
  for (const [words, found] of [
    ['dead', ['n2']],
    ['stopped cleanly', ['n2']],
    ['cordoned', ['n3']],
  ]) {
    await page.getByLabel('Filter members').fill(words);
    await expect.poll(ids).toEqual(found);
  }
  await page.getByRole('button', { name: 'Alive' }).click();
  await page.reload();
  await expect.poll(ids).toEqual(['n3']);
  expect(await page.getByLabel('Filter members').inputValue()).toBe('cordoned');
  expect(await texts('[aria-pressed=true]')).toEqual(['Alive 1']);
});

test('the timeline is dated, and holds still under a selection', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  const { page, texts, shows } = await open(sandbox, node.httpAddr);
  await shows('#timeline li:first-child', /^\w+day,? \d+ \w+ \d{4}$/);
  const entry = page.locator('#timeline p', { hasText: 'n1 started' });
  await entry.selectText();
  const look = async () => [await entry.boundingBox(), await page.evaluate(() => String(getSelection()))];
  const before = await look();

  await node.setTags({ zone: 'a' });
  await shows('#members', 'zone=a');
  expect(await look()).toEqual(before);
  expect(await texts('#timeline-key')).toEqual(['paused while text is selected']);
  await page.evaluate(() => getSelection().removeAllRanges());
  await shows('#timeline', 'n1 changed its tags');
});

test('a right-to-left override is spelt out wherever it appears, and reverses nothing', async ({ sandbox }) => {
  const mark = '\u2069\u202e';
  const node = await sandbox.node({ ...HTTP, id: `n${mark}1` });
  await node.setTags({ a: `x${mark}`, zone: 'east' });
  await node.cordon(node.id, { reason: `${mark}disks` });
  const { page, shows } = await open(sandbox, node.httpAddr);
  for (const part of ['#members', '#timeline']) await shows(part, /a=x\\u2069\\u202e ?zone=east/);
  await shows('#summary', '\\u202edisks');
  expect(await page.locator('body').textContent()).not.toMatch(/[\u2069\u202e]/);
});

/** Runs in the page: WCAG's ratio for every piece of text, over all that is painted behind it. */
function contrasts() {
  const pixel = new OffscreenCanvas(1, 1).getContext('2d');
  const paint = (colour, opacity) => {
    Object.assign(pixel, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    const [r, g, b] = Array.from(pixel.getImageData(0, 0, 1, 1).data, (byte) => byte / 255).map((value) =>
      value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const lineage = (element) => (element ? [...lineage(element.parentElement), getComputedStyle(element)] : []);
  const hasText = (element) => [...element.childNodes].some(({ data }) => data?.trim());
  const shown = [...document.querySelectorAll('body *')].filter((one) => hasText(one) && one.checkVisibility());
  return shown.map((element) => {
    const styles = lineage(element);
    let [opacity, behind] = [1, 0];
    for (const style of styles) {
      opacity *= Number(style.opacity);
      behind = paint(style.backgroundColor, opacity);
    }
    const ink = paint(styles.at(-1).color, opacity);
    const isFiltered = styles.some(({ filter }) => filter !== 'none');
    return { text: element.textContent, isFiltered, ratio: Math.max(ink / behind, behind / ink) };
  });
}

test('all text has a contrast of 4.5 to 1, live or stale, in light and in dark', async ({ sandbox }) => {
  const node = await sandbox.node({ ...soleVoter(sandbox), tags: { zone: 'a' } });
  const peer = await sandbox.daemon({ id: 'n2', seeds: [node.addr], quorum: { voters: ['n1'] } }).start();
  const { page, shows } = await open(sandbox, node.httpAddr);
  await shows('h1', 'All 2');
  await peer.process.end('SIGKILL');
  const rooms = node.shards('rooms', { count: 8, run: untilAborted });
  await shows('#shards', 'n18');
  await rooms.stop();
  await node.acquireLease('backup');
  await node.cordon('n1', { reason: 'new disks' });
  await node.setReady(false);
  node.singleton('billing', untilAborted);
  await Promise.all([shows('#members', 'DEAD'), shows('#jobs', 'nobody'), shows('#shards', 'unowned')]);

  async function expectLegible() {
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme });
      const texts = await page.evaluate(contrasts);
      expect(texts.length).toBeGreaterThan(50);
      expect(texts.filter(({ ratio, isFiltered }) => ratio < 4.5 || isFiltered)).toEqual([]);
    }
  }
  await expectLegible();
  await node.stop();
  await shows('#lost:visible', 'lost its node');
  await expectLegible();
});
