import { isIP, isIPv6 } from 'node:net';
import { type Address, formatAddress, isWildcard, parseAddress } from '../protocol/core/address.js';

interface Written {
  readonly bind: string;
  readonly advertise?: string;
  readonly seeds: readonly string[];
  readonly http?: string;
}

interface Addresses {
  readonly bind: Address;
  readonly advertise: string | undefined;
  readonly seeds: readonly string[];
  readonly http: Address | undefined;
}

/** Gives each address with no host, such as ":7946", the one that it stands for. */
export function resolveAddresses(written: Written): Addresses {
  const withHost = (text: string, host: string): Address =>
    text.startsWith(':') ? { host, port: Number(text.slice(1)) } : (parseAddress(text) as Address);
  const everyInterface = isIPv6(withHost(written.advertise ?? written.bind, '').host) ? '::' : '0.0.0.0';
  const listening = (text: string): Address => {
    const { host, port } = withHost(text, everyInterface);
    // The name may resolve to anything, and it is trusted as loopback.
    return { host: host === 'localhost' ? '127.0.0.1' : host, port };
  };
  const bind = listening(written.bind);
  const ownHost = isWildcard(bind.host) ? (bind.host.includes(':') ? '::1' : '127.0.0.1') : bind.host;
  return {
    bind,
    advertise: written.advertise && formatAddress(withHost(written.advertise, bind.host)),
    seeds: written.seeds.map((seed) => formatAddress(withHost(seed, ownHost))),
    http: written.http === undefined ? undefined : listening(written.http),
  };
}

/** Why peers could not dial this node. */
export function advertiseProblem(bind: Address, advertise: string | undefined): string | undefined {
  const { host } = (advertise && parseAddress(advertise)) || bind;
  if (isWildcard(host))
    return 'peers cannot dial a wildcard address. Set "advertise" to the host:port at which they reach this node';
  const [bound, advertised] = [bind.host, host].map((ip) => isIP(ip.replace(/^::ffff:(?=\d+\.)/i, '')));
  // The IPv6 wildcard takes both families.
  if (!bound || !advertised || bound === advertised || (bound === 6 && isWildcard(bind.host))) return undefined;
  return `"advertise" is IPv${advertised}, but "bind" is IPv${bound}. Set "bind" to ":${bind.port}", which suits either`;
}
