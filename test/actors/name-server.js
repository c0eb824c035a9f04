import { createSocket } from 'node:dgram';
import { once } from 'node:events';

/** A DNS server on loopback for these IPv4 addresses. It never answers a name that starts with "slow". */
export async function serveNames(records) {
  const asked = [];
  const server = createSocket('udp4', (query, { address, port }) => {
    const labels = [];
    let end = 12;
    for (; query[end] > 0; end += query[end] + 1) labels.push(query.toString('latin1', end + 1, end + 1 + query[end]));
    const name = labels.join('.').toLowerCase();
    asked.push(name);
    if (name.startsWith('slow')) return;
    const ips = query.readUInt16BE(end + 1) === 1 ? (records[name] ?? []) : [];
    const header = [query[0], query[1], 0x81, name in records ? 0x80 : 0x83, 0, 1, 0, ips.length, 0, 0, 0, 0];
    const answers = ips.flatMap((ip) => [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...ip.split('.').map(Number)]);
    server.send(Buffer.from([...header, ...query.subarray(12, end + 5), ...answers]), port, address);
  });
  await once(server.bind(53, '127.0.0.1').unref(), 'listening');
  return { asked, server };
}
