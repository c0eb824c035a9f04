import { once } from 'node:events';
import { join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect } from 'vitest';
import { HTTP } from '../support/http.js';
import type { Sandbox } from '../support/sandbox.js';

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
});
afterAll(() => browser?.close());

/** Opens a node's dashboard, in the one browser of the test file that imports this. */
export async function open(sandbox: Sandbox, addr: string) {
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

export const soleVoter = ({ dir }: Sandbox) => ({
  ...HTTP,
  id: 'n1',
  dataDir: join(dir, 'n1'),
  quorum: { voters: ['n1'] },
});
export const untilAborted = ({ signal }) => once(signal, 'abort');
