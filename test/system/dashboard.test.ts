import { join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect } from 'vitest';
import { crowd, HTTP } from '../support/http.js';
import { BRISK, type Sandbox, test } from '../support/sandbox.js';

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
});
afterAll(() => browser?.close());

async function open(sandbox: Sandbox, addr: string) {
  const page = await browser.newPage();
  sandbox.defer(() => page.close());
  const errors: string[] = [];
  const hosts = new Set<string>();
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && errors.push(message.text()));
  page.on('request', (request) => hosts.add(new URL(request.url()).host));
  await page.goto(`http://${addr}/`);
  const texts = (selector: string) => page.locator(selector).allTextContents();
  const shows = (selector: string, text: string | RegExp) =>
    expect.poll(async () => (await texts(selector)).join('\n')).toMatch(text);
  return { page, errors, hosts, texts, shows };
}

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
  await shows('#members tr:first-child', 'n3DEAD');
  await shows('#timeline', /n3 DEAD\W+silent.*n3 SUSPECT\W+silent/);
  const lane = page.locator('.lane', { hasText: 'n3' });
  const [spike, threshold] = await Promise.all(
    ['.line.suspect', '.threshold'].map((part) => lane.locator(part).evaluate((path) => path.getBBox().y)),
  );
  expect(await lane.locator('.line.suspect').getAttribute('d')).toMatch(/^M/);
  expect(spike).toBeLessThan(threshold);

  n3.process.signal('SIGCONT');
  await shows('#timeline', 'n3 ALIVE again');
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
  await shows('#lost:visible', /cannot be reached. What you see is from \d\d:\d\d/);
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
    await page.getByRole('searchbox').fill(words);
    expect(await ids()).toEqual(found);
  }
  await page.getByRole('searchbox').clear();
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
