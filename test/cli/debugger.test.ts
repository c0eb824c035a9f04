import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

/** Should a debugger open, it takes a free port. */
const ANY_PORT = '--inspect-port=0';
const ENTRIES = [['dist/main.js'], ['dist/cli.js', 'agent']];

test.for(ENTRIES)('SIGUSR1 opens no debugger on %s', async ([entry, ...args], { sandbox }) => {
  const { dir } = sandbox.daemon({ id: 'n1' });
  const daemon = sandbox.run([join(ROOT, entry), ...args], { cwd: dir, nodeFlags: [ANY_PORT] });
  await daemon.printed('"ready"');
  daemon.signal('SIGUSR1');
  expect(await daemon.end()).toMatchObject({ code: 0, stderr: '' });
});

test.for([
  ['closes a debugger that a signal opened while Node was starting', ANY_PORT, 'closed'],
  ['keeps a debugger that --inspect asked for', '--inspect=0', 'open'],
])('the daemon %s', async ([, flag, state], { sandbox }) => {
  const preload = `import { url } from 'node:inspector';
    process.kill(process.pid, 'SIGUSR1');
    for (const endMs = Date.now() + 20_000; !url() && Date.now() < endMs; );
    process.on('SIGUSR2', () => console.error(url() ? 'It is open.' : 'It is closed.'));`;
  const nodeFlags = [flag, '--import', sandbox.write('early.mjs', preload)];
  const { process: daemon } = await sandbox.daemon({ id: 'n1' }).start({ nodeFlags });
  daemon.signal('SIGUSR2');
  await eventually(() => expect(daemon.stderr).toContain('It is'));
  expect(daemon.stderr).toContain(`It is ${state}.`);
});
