export const DEFAULT_PORT = 7946;

export interface Address {
  readonly host: string;
  readonly port: number;
}

const HOST_AND_PORT =
  /^(?:\[(?<ipv6>[\da-f:.]{2,45}(?:%[\w.-]{1,16})?)\]|(?<name>[\w.-]{1,253}))(?::(?<port>\d{1,5}))?$/i;

/** Reads `host:port` or `[ipv6]:port`. The port may be left out only when there is a default. */
export function parseAddress(text: string, defaultPort?: number): Address | undefined {
  const parts = HOST_AND_PORT.exec(text)?.groups;
  const host = parts?.ipv6 ?? parts?.name;
  const port = Number(parts?.port ?? defaultPort);
  return host !== undefined && port <= 65_535 ? { host, port } : undefined;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function isDialable(addr: string): boolean {
  const port = Number(addr.slice(addr.lastIndexOf(':') + 1));
  return HOST_AND_PORT.test(addr) && addr.includes(':') && port > 0 && port <= 65_535;
}

export function isWildcard(host: string): boolean {
  return host === '0.0.0.0' || /^[0:]+$/.test(host);
}

/** IPv6 and IPv4-mapped addresses count in their usual spellings. Any other is taken for a public one, which is safe. */
export function isLoopback(host: string): boolean {
  return /^(localhost|(::ffff:)?127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3}|(0{1,4}:){7}0{0,3}1|0{0,4}::0{0,3}1)$/.test(
    host,
  );
}
