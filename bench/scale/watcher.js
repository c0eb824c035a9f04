// Pings the node back to back, and posts each round trip. It has a thread of its own, which reads no views.
import { parentPort, workerData } from 'node:worker_threads';
import { openPeer } from './peer.js';

const GAP_MS = 5;

let sentAtMs;
const peer = await openPeer(workerData, ({ type }) => {
  if (type !== 'ack') return;
  parentPort.postMessage(performance.now() - sentAtMs);
  setTimeout(ping, GAP_MS);
});

function ping() {
  sentAtMs = performance.now();
  peer.send('datagram', 'watcher', { type: 'ping', nonce: 1 });
}
ping();
