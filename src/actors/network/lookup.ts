// `dns.lookup` runs getaddrinfo on libuv's pool. There it waits behind the host's work and behind other names, and
// neither a thread nor the process can end until it returns. So this follows the same steps on the event loop.
import { execFile } from 'node:child_process';
import { getDefaultResultOrder, lookup, Resolver } from 'node:dns/promises';
import { isIP, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { promisify } from 'node:util';
import { hasOtherSources, hostsEntries, resolverOption, searchList } from './resolver-files.js';

/** 0 is both. */
export type Family = 0 | 4 | 6;

/** Together under the time that an actor has to start, so that a `bind` with no answer is reported as itself. */
const QUERY_DEADLINE_MS = 13_000;
const GETENT_DEADLINE_MS = 5000;
const MAX_GETENTS = 16;
/** After these the search goes on to the next domain. After silence it must not: that could find another host. */
const DENIALS = ['ENOTFOUND', 'ENODATA', 'ESERVFAIL', 'EREFUSED', 'EBADNAME'];
const SYSTEM_FILES = ['/etc/hosts', '/etc/resolv.conf', '/etc/nsswitch.conf'];

let openGetents = 0;

/** A host's addresses, the preferred one first. Rejects if it has none. */
export async function lookUp(host: string, family: Family): Promise<[string, ...string[]]> {
  if (isIP(host)) return [host];
  const [first, ...others] = new Set(await find(host, family));
  if (first === undefined) throw new Error(`${host} does not resolve`);
  return [first, ...others];
}

async function find(host: string, family: Family): Promise<string[]> {
  // Other systems keep their rules elsewhere, and Node's permission model may hide the files.
  if (process.platform !== 'linux' || SYSTEM_FILES.some((path) => process.permission?.has('fs.read', path) === false))
    return (await lookup(host, { all: true, family })).map(({ address }) => address);
  const isWanted = (ip: string): boolean => (family === 0 ? isIP(ip) !== 0 : isIP(ip) === family);
  // As in glibc, a name for IPv6's loopback stands for IPv4's too.
  let ips = hostsEntries(host)
    .map((ip) => (family === 4 && ip === '::1' ? '127.0.0.1' : ip))
    .filter(isWanted);
  if (ips.length === 0) ips = await askDns(host, family);
  if (ips.length === 0 && hasOtherSources()) ips = (await askGetent(host)).filter(isWanted);
  return family === 0 ? preferredFirst(ips) : ips;
}

async function askDns(host: string, family: Family): Promise<string[]> {
  for (const name of searchList(host)) {
    // A new one reads the servers from resolv.conf again, and has not cut its timeout to suit earlier, quick answers.
    const resolver = new Resolver({
      timeout: 1000 * resolverOption('timeout', 5),
      tries: resolverOption('attempts', 2),
    });
    const deadline = setTimeout(() => resolver.cancel(), QUERY_DEADLINE_MS);
    const answers = await Promise.allSettled([
      family === 6 ? [] : resolver.resolve4(name),
      family === 4 ? [] : resolver.resolve6(name),
    ]);
    clearTimeout(deadline);
    const ips = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
    const isSilent = answers.some((answer) => answer.status === 'rejected' && !DENIALS.includes(answer.reason.code));
    if (ips.length > 0 || isSilent) return ips;
  }
  return [];
}

/** getaddrinfo in a small process of its own, which nothing has to wait for. */
async function askGetent(host: string): Promise<string[]> {
  if (openGetents >= MAX_GETENTS) return [];
  openGetents++;
  try {
    const { stdout } = await promisify(execFile)('getent', ['ahosts', '--', host], { timeout: GETENT_DEADLINE_MS });
    return stdout.match(/^\S+/gm) ?? [];
  } catch {
    return [];
  } finally {
    openGetents--;
  }
}

/** The gist of RFC 6724: IPv6 comes first where this machine has an address to reach it from. */
function preferredFirst(ips: string[]): string[] {
  const [v4, v6] = [ips.filter((ip) => !isIPv6(ip)), ips.filter((ip) => isIPv6(ip))];
  if (v4.length === 0 || v6.length === 0) return ips;
  const order = getDefaultResultOrder();
  const isReachable = Object.values(networkInterfaces())
    .flat()
    .some((own) => own?.family === 'IPv6' && !own.scopeid && own.internal === (v6[0] === '::1'));
  return order !== 'ipv4first' && isReachable ? [...v6, ...v4] : [...v4, ...v6];
}
