import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

const RUNTIME = JSON.stringify(new URL('../../dist/actors/runtime/actor-thread.js', import.meta.url).href);

// Node aborts if a thread is ended at the wrong moment of a `require`, which no test can aim at. So none may be ended in one.
test.for([
  ['the process exits', 'process.exit()'],
  ['its actor is ended', 'thread.end(() => process.exit())'],
])('a thread that is loading code finishes that before %s', async ([, end], { sandbox }) => {
  const [begun, loaded] = ['begun', 'loaded'].map((name) => JSON.stringify(join(sandbox.dir, name)));
  sandbox.write(
    'slow.js',
    `const { writeFileSync } = process.getBuiltinModule('node:fs');
    writeFileSync(${begun}, '');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    writeFileSync(${loaded}, '');`,
  );
  const module = JSON.stringify(relative(join(ROOT, 'dist/actors'), join(sandbox.dir, 'slow')));
  const host = `import { existsSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { ActorThread } from ${RUNTIME};
    const thread = ActorThread.spawn({ name: 'slow', module: ${module} }, { report() {}, died() {} });
    for (let tries = 0; tries < 5000 && !existsSync(${begun}); tries++) await sleep(2);
    ${end};`;
  expect(await sandbox.script(host).exited).toMatchObject({ code: 0, stderr: '' });
  expect(existsSync(JSON.parse(loaded))).toBe(true);
});
