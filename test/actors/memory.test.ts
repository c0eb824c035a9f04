import { expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { test } from '../support/sandbox.js';

const LIMIT = { timeout: 20_000 };
const HAS_GLIBC = process.report.getReport().header.glibcVersionRuntime;
const dist = (path: string) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);

test('a quiet actor’s garbage is collected, and nothing is printed about it', LIMIT, async ({ sandbox }) => {
  // Left alone, V8 might collect after 8 s of quiet, but never six times running.
  const actor = `import(${dist('actors/runtime/garbage.js')}).then(({ collectGarbageRegularly }) => {
    const alive = setInterval(() => {}, 1000);
    const registry = new FinalizationRegistry((left) => (left ? registry.register({}, left - 1) : clearInterval(alive)));
    globalThis.kept = registry;
    registry.register({}, 5);
    collectGarbageRegularly(20);
  })`;
  const host = `import { Worker } from 'node:worker_threads';
    import { THREAD_OPTIONS } from ${dist('actors/runtime/thread-options.js')};
    new Worker(${JSON.stringify(actor)}, { ...THREAD_OPTIONS, eval: true }).on('exit', (code) => console.log('exit', code));`;

  expect(await sandbox.script(host).exited).toEqual({ code: 0, stdout: 'exit 0\n', stderr: '' });
});

test.runIf(HAS_GLIBC)('the daemon gives freed memory back', async ({ sandbox }) => {
  // One buffer in sixteen stays, so that what is freed lies in holes, which glibc keeps.
  const ballast = sandbox.write(
    'ballast.cjs',
    `globalThis.buffers = Array.from({ length: 8192 }, () => Buffer.alloc(32 * 1024, 1));
    process.on('SIGUSR2', () => {
      const fullBytes = process.memoryUsage.rss();
      buffers = buffers.filter((_, index) => index % 16 === 15);
      gc();
      const look = setInterval(() => {
        if (process.memoryUsage.rss() > fullBytes - 128 * 2 ** 20) return;
        console.error('given back');
        clearInterval(look);
      }, 100);
    });`,
  );
  const n1 = await sandbox.daemon({ id: 'n1' }).start({ nodeFlags: ['--expose-gc', '--require', ballast] });
  n1.process.signal('SIGUSR2');
  await eventually(() => expect(n1.process.stderr).toBe('given back\n'));
});
