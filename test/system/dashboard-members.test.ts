import { expect } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { HTTP } from '../support/http.js';
import { BRISK, test } from '../support/sandbox.js';
import { open } from './browser.js';

test('the page and node ls say why each member is down, and a later cordon excuses no crash', async ({ sandbox }) => {
  const [n1, n2, n3, n4] = await sandbox.cluster(4, { ...HTTP, ...BRISK });
  await sandbox.node({ id: 'n10', seeds: [n1.addr], ...BRISK });
  const { errors, shows } = await open(sandbox, n1.httpAddr);
  await shows('h1', 'All 5');
  // Only a watcher that has had time to connect can tell a crash from a silence.
  await Promise.all([n1, n3, n4].map((watcher) => watcher.hears('n2', 3)));
  await n2.process.end('SIGKILL');
  // The verdict needs the reports of the two that go next.
  await n1.sees('n2', { status: 'DEAD' });
  await n3.process.end('SIGTERM');
  n4.process.signal('SIGSTOP');
  await n1.sees('n4', { status: 'DEAD' });
  await n1.control.call('cordon', { id: 'n2' });

  for (const row of ['n2DEADcrashedcordoned', 'n3DEADstopped cleanly', 'n4DEADwent silent'])
    await shows('#members tr', new RegExp(`^${row}\\d+ \\w+ \\d\\d:\\d\\d:\\d\\d [\\d.]+ s ago`, 'm'));
  await shows('#summary .notes', '2 dead1 down as planned1 cordoned');
  expect((await n1.cli('node', 'ls')).stdout).toMatch(
    /^n1 .*\nn2 .* crashed, DEAD for \S+, cordoned\nn3 .* stopped cleanly, DEAD for \S+\nn4 .* went silent, DEAD for \S+\nn10 /m,
  );
  expect(errors).toEqual([]);
});

test('a node that restarts dates an earlier crash truly, and does not say that the others joined', async ({
  sandbox,
}) => {
  const [n1, n2, n3] = await sandbox.cluster(3, HTTP);
  await Promise.all([n1, n2].map((watcher) => watcher.hears('n3', 3)));
  await n3.process.end('SIGKILL');
  await n1.sees('n3', { status: 'DEAD' });
  await faultLasts(3000);
  await n2.process.end('SIGTERM');
  const restartedAtMs = Date.now();
  await n2.start();

  const { page, texts, shows } = await open(sandbox, n2.httpAddr);
  await shows('#timeline', /n3 already down when this node started\W+crashed/);
  await shows('#timeline', 'n1 already running when this node joined');
  await shows('#members', 'n1ALIVEbefore this node');
  expect((await texts('#timeline p')).filter((text) => /n\d (re)?joined/.test(text))).toEqual([]);
  const since = await page.locator('#members [data-key=n3] time').getAttribute('datetime');
  expect(Date.parse(since)).toBeLessThan(restartedAtMs);
});
