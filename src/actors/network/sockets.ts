import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6, type Server } from 'node:net';
import { type Address, formatAddress } from '../../protocol/core/address.js';
import { listenError } from './listen-error.js';
import { lookUp } from './lookup.js';

/** The TCP port that the kernel picks may be taken for UDP. */
const FREE_PORT_ATTEMPTS = 10;
/** Room for the burst of updates after a partition heals. The kernel may grant less. */
const RECEIVE_BUFFER_BYTES = 1024 * 1024;

export interface Sockets extends Address {
  readonly tcp: Server;
  readonly udp: Socket;
  readonly family: 4 | 6;
}

/** Binds one port number for both TCP and UDP. */
export async function bindSockets(wanted: Address, attemptsLeft = FREE_PORT_ATTEMPTS): Promise<Sockets> {
  const tcp = createServer();
  let udp: Socket | undefined;
  try {
    const [host] = await lookUp(wanted.host, 0);
    const family = isIPv6(host) ? 6 : 4;
    // Exclusive, or in a worker of `node:cluster` the primary would own the socket.
    await once(tcp.listen({ port: wanted.port, host, exclusive: true }), 'listening');
    const { port } = tcp.address() as AddressInfo;
    // Addresses arrive here already resolved, and the default lookup would cost a turn of the loop for each datagram.
    udp = createSocket({ type: family === 6 ? 'udp6' : 'udp4', lookup: (ip, _, done) => done(null, ip, family) });
    const listening = once(udp, 'listening');
    udp.bind({ port, address: host, exclusive: true });
    await listening;
    udp.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
    return { tcp, udp, host, port, family };
  } catch (error) {
    tcp.close();
    udp?.close();
    if (udp && wanted.port === 0 && attemptsLeft > 1) return bindSockets(wanted, attemptsLeft - 1);
    throw listenError(error, 'bind', formatAddress(wanted));
  }
}

/** A dual-stack socket shows an IPv4 peer as an IPv6 address. */
export function sourceOf(address: string, port: number): string {
  return formatAddress({ host: address.replace(/^::ffff:(?=\d+\.)/, ''), port });
}
