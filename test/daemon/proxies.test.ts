import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'vitest';
import { parseAddress } from '../../dist/protocol/core/address.js';
import { whole } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { listen } from '../support/peer.js';
import { test } from '../support/sandbox.js';

test('a proxy that restarts does not make the member behind it look crashed', async ({ sandbox }) => {
  const peers = await sandbox.cluster(2);
  const sockets = new Set();
  const forward = (inbound) => {
    const outbound = connect(parseAddress(behind)).on('error', () => undefined);
    sockets.add(inbound).add(outbound);
    inbound.pipe(outbound).pipe(inbound);
  };
  const proxy = createServer(forward);
  const advertise = await listen(sandbox, proxy);
  const probe = createServer();
  const behind = await listen(sandbox, probe);
  await once(probe.close(), 'close');
  const n3 = await sandbox.daemon({ id: 'n3', bind: behind, advertise, seeds: [peers[0].addr] }).start();
  await whole([...peers, n3]);
  for (const peer of peers) await eventually(async () => expect((await peer.member('n3')).phi).not.toBeNull());

  // All that a crash shows: a FIN, a refusal, and no answer to any datagram.
  proxy.close();
  for (const socket of sockets) socket.destroy();
  for (const peer of peers) await eventually(() => expect(peer.statusesOf('n3').length).toBeGreaterThan(1));
  await listen(sandbox, createServer(forward), parseAddress(advertise).port);

  await whole([...peers, n3]);
  for (const peer of peers) expect(peer.events({ id: 'n3', reason: 'refused' })).toEqual([]);
});
