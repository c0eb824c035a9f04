import { cpSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { throughout } from '../support/eventually.js';
import { hasStatus, LONG, leasesOf } from '../support/quorum.js';
import { test } from '../support/sandbox.js';

/** A sole voter, and a program beside it that holds a long lease inside a node with a data directory. */
async function holding(sandbox) {
  const quorum = { voters: ['voter'] };
  const voter = await sandbox.node({ id: 'voter', dataDir: join(sandbox.dir, 'voter'), quorum });
  const settings = { id: 'app', dataDir: join(sandbox.dir, 'app'), quorum, seeds: [voter.addr] };
  const program = sandbox.script(`
    import { startNode } from 'forge-cluster';
    const node = await startNode(${JSON.stringify({ ...sandbox.defaults, ...settings })});
    console.log((await node.acquireLease('job', ${JSON.stringify(LONG)})).token);`);
  await program.printed(/^\d+\n/);
  return { voter, settings, program };
}

test('a node that takes over the directory of a killed process frees its leases', async ({ sandbox }) => {
  const { voter, settings, program } = await holding(sandbox);
  await program.end('SIGKILL');
  const rival = voter.acquireLease('job', { signal: AbortSignal.timeout(40_000) });
  await sandbox.node(settings);
  expect((await rival).token).toBeGreaterThan(Number(program.stdout));
});

test('a copy of that directory proves nothing, even with the dead socket in it', async ({ sandbox }) => {
  const { voter, settings, program } = await holding(sandbox);
  await program.end('SIGKILL');
  const dataDir = join(sandbox.dir, 'copy');
  cpSync(settings.dataDir, dataDir, { recursive: true, filter: (path) => !/\.(claim|sock)$/.test(path) });
  for (const name of readdirSync(join(settings.dataDir, 'sockets')))
    renameSync(join(settings.dataDir, 'sockets', name), join(dataDir, 'sockets', name));

  await hasStatus(await sandbox.node({ ...settings, dataDir }), { quorate: true });
  await throughout(1000, async () => expect(await leasesOf(voter)).toMatchObject([{ name: 'job', holder: 'app' }]));
});
