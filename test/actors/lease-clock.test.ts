import { expect } from 'vitest';
import { test } from '../support/sandbox.js';

const CLOCKS = JSON.stringify(new URL('../../dist/actors/runtime/clocks.js', import.meta.url).href);

test.for([
  ['a suspension', 60_000, 60_000, 60],
  ['a suspension after which the wall clock is set back', 60_000, -5000, 60],
  ['nothing when the wall clock alone jumps', 0, 60_000, 0],
])('the lease clock counts %s', async ([, uptimeMs, wallMs, countedSeconds], { sandbox }) => {
  const host = sandbox.script(`
    import os from 'node:os';
    import { syncBuiltinESMExports } from 'node:module';
    let [uptimeMs, wallMs] = [1e6, 1e12];
    performance.now = () => 100;
    Date.now = () => wallMs;
    os.uptime = () => uptimeMs / 1000;
    syncBuiltinESMExports();
    const { leaseClock } = await import(${CLOCKS});
    const beforeMs = leaseClock.nowMs;
    uptimeMs += ${uptimeMs};
    wallMs += ${wallMs};
    console.log(Math.floor((leaseClock.nowMs - beforeMs) / 10_000) * 10);`);
  expect(await host.exited).toEqual({ code: 0, stdout: `${countedSeconds}\n`, stderr: '' });
});
