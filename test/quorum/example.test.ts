import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

test('the fencing example’s store refuses the owner that was frozen', async ({ sandbox }) => {
  const { code, stdout, stderr } = await sandbox.run([join(ROOT, 'examples/fencing/main.js')]).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });

  const [owner, heir, stale] = [...stdout.matchAll(/with token (\d+)/g)].map(([, token]) => Number(token));
  expect(heir).toBeGreaterThan(owner);
  expect(stale).toBe(owner);
  expect(stdout).toMatch(/The store refuses it.*finds its lease invalid/s);
});

test('the chat example restarts every worker and daemon under load, and no line fails or is lost', async ({
  sandbox,
}) => {
  const { code, stdout, stderr } = await sandbox.run([join(ROOT, 'examples/chat/main.js')]).exited;
  expect({ code, stdout, stderr }).toEqual({
    code: 0,
    stdout: expect.stringMatching(/\d{3} lines: 0 failed, 0 lost, 0 repeated/),
    stderr: '',
  });
});
