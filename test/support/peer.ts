import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Psk } from '../../dist/actors/network/psk.js';
import { bindSockets } from '../../dist/actors/network/sockets.js';
import { Transport } from '../../dist/actors/network/transport.js';
import { userKey } from '../../dist/config/user-key.js';
import { parseAddress } from '../../dist/protocol/core/address.js';
import { packFrame, unpackFrame } from '../../dist/wire/packets.js';
import type { Sandbox } from './sandbox.js';

const BOOT = 1;
const ECHOES = { hello: (hello) => hello, request: ({ id, body }) => ({ type: 'answer', id, body }) };

/** The real transport with no protocol behind it. It says what a test tells it to, and answers pings and requests for any id. */
export async function scriptedPeer(sandbox: Sandbox, keys = [userKey()]) {
  const sockets = await bindSockets({ host: '127.0.0.1', port: 0 });
  const addr = `127.0.0.1:${sockets.port}`;
  const heard = { messages: [], refusals: [], ends: [] };
  const message = (body, from = 'peer') => ({ cluster: sandbox.defaults.cluster, from, boot: BOOT, to: '', body });
  let isOpen = true;
  const transport = new Transport(sockets, keys, {
    received: ({ to, body }, route) => {
      heard.messages.push(body);
      if (isOpen && to && body.type === 'ping') {
        transport.send(route, message({ type: 'ack', nonce: body.nonce, boot: BOOT, uptimeMs: 1 }, to));
      }
      if (isOpen && body.type === 'messages') {
        const packed = packFrame(unpackFrame(body.packed).flatMap((packet) => ECHOES[packet.type]?.(packet) ?? []));
        transport.send(route, message({ type: 'messages', packed }, to));
      }
      return true;
    },
    dropped: (cause) => heard.refusals.push(cause),
    streamEnded: (_, end) => heard.ends.push(end),
  });
  sandbox.defer(() => {
    isOpen = false;
    sockets.udp.close();
    sockets.tcp.close();
  });
  return {
    ...heard,
    addr,
    transport,
    message,
    send: (via: 'stream' | 'datagram', to: string, body) => transport.send({ via, addr: to }, message(body)),
    sendRaw: (to: string, bytes: Uint8Array) =>
      new Promise((sent) => sockets.udp.send(bytes, parseAddress(to).port, '127.0.0.1', sent)),
    /** Word of a live member at this peer's address. */
    rumour: (id: string, fields = {}) => ({
      record: { id, addr, incarnation: 1, status: 'ALIVE', boot: BOOT, ready: true, tags: {}, reports: [], ...fields },
      deadForMs: 0,
    }),
  };
}

/** A bare connection to `host:port`, or to a unix socket's path. */
export async function dial(sandbox: Sandbox, addr: string) {
  const socket = connect(addr.startsWith('/') ? { path: addr } : parseAddress(addr)).on('error', () => undefined);
  sandbox.defer(() => socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** A connection that has proved the key, so that what is written on it is read as frames. */
export async function dialWithKey(sandbox: Sandbox, addr: string) {
  const socket = new Psk([userKey()]).client(await dial(sandbox, addr)).on('error', () => undefined);
  await once(socket, 'secureConnect');
  return socket;
}

/** Resolves with all that the other side said, once it has hung up. */
export function hungUp(socket: Socket) {
  let said = '';
  socket.on('data', (chunk) => {
    said += chunk.toString('latin1');
  });
  return new Promise<string>((resolve) => (socket.closed ? resolve(said) : socket.on('close', () => resolve(said))));
}

/** Listens on loopback, and returns the address. The default server accepts, and never reads or answers. */
export async function listen(sandbox: Sandbox, server = createServer(), port = 0) {
  server.on('connection', (socket) => {
    socket.on('error', () => undefined);
    sandbox.defer(() => socket.destroy());
  });
  sandbox.defer(() => server.close());
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

/** Rejects unless both TCP and UDP are free there. */
export async function bindAndRelease(addr: string) {
  const { tcp, udp } = await bindSockets(parseAddress(addr));
  tcp.close();
  udp.close();
}
