import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { connect } from '../../dist/index.js';
import { MAX_DIALLED_LINKS } from '../../dist/protocol/messaging/packets.js';
import { leaderOf, threeVoters } from '../quorum/voters.js';
import { eventually, faultLasts } from '../support/eventually.js';
import { crowd } from '../support/http.js';
import { LONG } from '../support/quorum.js';
import { engineOf, Sandbox, test } from '../support/sandbox.js';

test('a thousand clients share a daemon, and come back after its restart', async ({ sandbox }) => {
  const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] }, logLevel: 'info' }).start();
  const clients = await Promise.all(Array.from({ length: 1000 }, () => connect({ dataDir: n1.dataDir })));
  sandbox.defer(() => Promise.all(clients.map((client) => client.stop())));
  const groups = clients.map((client, n) => {
    client.handle('who', () => n);
    return client.shards('rooms', { count: 1000, handle: () => n, ...LONG });
  });
  const leases = await Promise.all(clients.map((client, n) => client.acquireLease(`job ${n}`, LONG)));
  const allAnswer = async () =>
    expect(new Set((await clients[0].broadcast('who')).map(({ value }) => value)).size).toBe(1000);
  await allAnswer();
  expect(await Promise.all(clients.map((client) => client.members()))).toHaveLength(1000);
  await Promise.all(groups.map((group, n) => group.request(`key ${n}`, null, { timeoutMs: 100_000 })));

  await n1.process.end();
  await n1.start();
  await eventually(allAnswer);
  expect(leases.filter((lease) => !lease.isValid())).toEqual([]);
  await eventually(async () => expect(await clients[0].quorum.leases()).toHaveLength(1000));
}, 240_000);

test('a broadcast to a thousand members, on real streams, has every answer', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a' });
  const peer = await crowd(sandbox, node, 1000);
  const answers = await node.broadcast('echo', 'hello', { timeoutMs: 100_000 });
  expect(answers.filter(({ value }) => value !== 'hello')).toMatchObject([{ id: 'a' }]);
  expect([answers.length, peer.refusals]).toEqual([1001, []]);
  expect((await engineOf(node).call('traffic')).openStreams).toBeLessThan(MAX_DIALLED_LINKS + 20);
  // Each stream left in TIME_WAIT would hold one of the host's 28,000 local ports for a minute.
  const port = Number(peer.addr.split(':')[1]).toString(16).toUpperCase().padStart(4, '0');
  const inTimeWait = readFileSync('/proc/net/tcp', 'utf8').split(`:${port} 06 `).length - 1;
  expect(inTimeWait).toBeLessThan(20);
});

test('a flood of messages costs no suspicion, election or lease', async ({ sandbox, skip }) => {
  const voters = await threeVoters(sandbox);
  const leader = await leaderOf(voters);
  const { term } = await leader.control.call('status');
  // Each floods the others with small and large bodies, and burns a millisecond on each small one that it handles.
  const programs = voters.map((daemon) =>
    sandbox.script(`${Sandbox.connecting(daemon)}
      const lease = await node.acquireLease(node.id);
      const counts = { answered: 0, refused: 0 };
      node.handle('small', () => { for (const end = performance.now() + 1; performance.now() < end; ); });
      node.handle('large', (body) => body);
      const flood = async (topic, body) => {
        for (;;) await node.request('n' + Math.ceil(3 * Math.random()), topic, body).then(() => counts.answered++, () => counts.refused++);
      };
      for (let lane = 0; lane < 9000; lane++) flood('small', lane);
      for (let lane = 0; lane < 16; lane++) flood('large', new Uint8Array(2 ** 20));
      console.log('"flooding"');
      process.stdin.once('data', () => process.exit(console.log(JSON.stringify({ ...counts, isValid: lease.isValid() }))));`),
  );
  for (const program of programs) await program.printed('flooding');
  await faultLasts(12_000);
  for (const program of programs) program.child.stdin.write('\n');
  await Promise.all(programs.map(({ exited }) => exited));

  for (const { jsonLines } of programs) expect(jsonLines[1].answered).toBeGreaterThan(100);
  const wasStarved = voters.some(({ hasStalled }) => hasStalled);
  skip(wasStarved, 'a daemon stood still, so a suspicion or an election would prove nothing');
  expect(programs.map(({ jsonLines }) => jsonLines[1].isValid)).toEqual([true, true, true]);
  expect(voters.flatMap((voter) => voter.events({ status: 'SUSPECT' }))).toEqual([]);
  expect(await leader.control.call('status')).toMatchObject({ term, role: 'leader' });
});
