import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { ask, HTTP } from '../support/http.js';
import { listen } from '../support/peer.js';
import { BRISK, test } from '../support/sandbox.js';

/** Waits until /readyz gives exactly these reasons, with the status that goes with them. */
function answers(addr: string, ...codes: string[]) {
  const ready = codes.length === 0;
  const answer = { status: ready ? 200 : 503, json: { ready, reasons: codes.map((code) => ({ code })) } };
  return eventually(async () => expect(await ask(addr, '/readyz')).toMatchObject(answer));
}

describe.concurrent('a node', () => {
  test('stays ready when its last peers crash, since their hosts refuse it', async ({ sandbox }) => {
    const [n1, ...peers] = await sandbox.cluster(3, { ...HTTP, ...BRISK, detector: { heartbeatIntervalMs: 250 } });
    await Promise.all(peers.map(({ process }) => process.end('SIGKILL')));
    for (const { id } of peers) await n1.sees(id, { status: 'DEAD' });
    await answers(n1.httpAddr);
  });

  test('is ready once it has joined, but not while cordoned or not ready', async ({ sandbox }) => {
    const node = await sandbox.node({ ...HTTP, id: 'n1', seeds: [await listen(sandbox)] });
    await answers(node.httpAddr, 'NOT_JOINED');
    expect((await ask(node.httpAddr, '/healthz')).status).toBe(200);

    await node.join([(await sandbox.node({ id: 'n2' })).addr]);
    await answers(node.httpAddr);

    await node.cordon('n1', { reason: 'new disks' });
    await node.setReady(false);
    await answers(node.httpAddr, 'CORDONED', 'NOT_READY');
    expect((await ask(node.httpAddr, '/readyz')).body).toContain('new disks');

    await node.uncordon('n1');
    await node.setReady(true);
    await answers(node.httpAddr);
  });

  test('with nobody to join is ready', async ({ sandbox }) => {
    await answers((await sandbox.node({ ...HTTP, id: 'n1' })).httpAddr);
  });

  test('is not ready without a quorum, and its leases are then unknown', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2, { ...HTTP, quorum: { voters: ['n1', 'n2'] } });
    await answers(n1.httpAddr);
    await n2.process.end('SIGKILL');
    await answers(n1.httpAddr, 'NO_QUORUM');
    expect((await ask(n1.httpAddr, '/leases')).status).toBe(503);
    expect((await ask(n1.httpAddr, '/healthz')).status).toBe(200);
  });

  test('that hears none of several peers is cut off, unless their absence was announced', async ({ sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3, { ...HTTP, ...BRISK });
    for (const peer of [n2, n3]) peer.process.signal('SIGSTOP');
    await answers(n1.httpAddr, 'CUT_OFF');
    for (const peer of [n2, n3]) peer.process.signal('SIGCONT');
    await answers(n1.httpAddr);

    for (const peer of [n2, n3]) await peer.process.end('SIGKILL');
    await answers(n1.httpAddr, 'CUT_OFF');
    await n1.control.call('cordon', { id: 'n2' });
    await answers(n1.httpAddr);
  });
});
