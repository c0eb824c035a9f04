import { bindSockets } from '../../dist/actors/network/sockets.js';
import { Transport } from '../../dist/actors/network/transport.js';

export const HOLDER = 'holder';
export const BOOT = 1;

export const messageFrom = (from, body, to = HOLDER) => ({ cluster: 'forge', from, boot: BOOT, to, body });
export const ackOf = ({ nonce }) => ({ type: 'ack', nonce, boot: BOOT, uptimeMs: 3_600_000 });

/** The real transport with no protocol behind it. It answers pings for any id, and tells `onMessage` the rest, with a way to reply. */
export async function openPeer({ id = HOLDER, addr, keys }, onMessage) {
  const sockets = await bindSockets({ host: '127.0.0.1', port: 0 });
  const transport = new Transport(sockets, keys, {
    received({ from, to, body }, route, bytes) {
      const reply = (answer) => transport.send(route, messageFrom(to, answer, from));
      if (body.type === 'ping') reply(ackOf(body));
      else onMessage(body, bytes, { from, to, reply });
      return true;
    },
    dropped: () => undefined,
    streamEnded: () => undefined,
  });
  return {
    addr: `127.0.0.1:${sockets.port}`,
    send: (via, from, body) => transport.send({ via, addr }, messageFrom(from, body, id)),
  };
}
