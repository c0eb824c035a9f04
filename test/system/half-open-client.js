// Opens two plain sockets to the address given, one with TCP_USER_TIMEOUT. When told, writes to both, and reports each end.
import { once } from 'node:events';
import { connect } from 'node:net';
import { loadUserTimeout, setUserTimeout } from '../../dist/actors/network/user-timeout.js';
import { readUserTimeoutMs } from '../support/user-timeout.js';

await loadUserTimeout();

const [host, port] = process.argv.slice(2);
const sockets = { guarded: connect(port, host), plain: connect(port, host) };
await Promise.all(Object.values(sockets).map((socket) => once(socket, 'connect')));
setUserTimeout(sockets.guarded, 3000);
process.send({ guarded: readUserTimeoutMs(sockets.guarded), plain: readUserTimeoutMs(sockets.plain) });

await once(process, 'message');
const startMs = performance.now();
for (const [name, socket] of Object.entries(sockets)) {
  socket.on('error', ({ code }) => process.send({ name, code, afterMs: performance.now() - startMs }));
  socket.write('anyone there?');
}
