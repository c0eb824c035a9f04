import { bindSockets } from '../../dist/actors/network/sockets.js';
import { Transport } from '../../dist/actors/network/transport.js';

export const HOLDER = 'holder';
export const BOOT = 1;

export const messageFrom = (from, body) => ({ cluster: 'forge', from, boot: BOOT, to: HOLDER, body });
export const ackOf = ({ nonce }) => ({ type: 'ack', nonce, boot: BOOT, uptimeMs: 3_600_000 });

/** The real transport with no protocol behind it. It answers pings for any id, and tells `onMessage` the rest. */
export async function openPeer({ addr, keys }, onMessage) {
  const sockets = await bindSockets({ host: '127.0.0.1', port: 0 });
  const transport = new Transport(sockets, keys, {
    received({ to, body }, route, bytes) {
      if (body.type === 'ping') transport.send(route, messageFrom(to, ackOf(body)));
      else onMessage(body, bytes);
      return true;
    },
    dropped: () => undefined,
    streamEnded: () => undefined,
  });
  return {
    addr: `127.0.0.1:${sockets.port}`,
    send: (via, from, body) => transport.send({ via, addr }, messageFrom(from, body)),
  };
}
