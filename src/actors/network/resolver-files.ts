import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname } from 'node:os';

/** The addresses that /etc/hosts gives a name. */
export function hostsEntries(host: string): string[] {
  const name = host.toLowerCase();
  // The file may be a blocklist of many thousand lines, so few of them are parsed.
  return linesOf('/etc/hosts')
    .filter((line) => line.toLowerCase().includes(name))
    .map((line) => wordsOf(line.toLowerCase()))
    .flatMap(([ip = '', ...names]) => (isIP(ip) && names.includes(name) ? ip : []));
}

/** The names to ask DNS for, in turn, by the `search`, `domain` and `ndots` rules of resolv.conf(5). */
export function searchList(host: string): string[] {
  if (host.endsWith('.')) return [host];
  const { LOCALDOMAIN } = process.env;
  const lines = linesOf('/etc/resolv.conf').map(wordsOf);
  const domains =
    (LOCALDOMAIN === undefined ? undefined : wordsOf(LOCALDOMAIN)) ??
    lines.findLast(([key]) => key === 'search' || key === 'domain')?.slice(1) ??
    wordsOf(hostname().replace(/^[^.]*\.?/, ''));
  const searched = domains.filter((domain) => domain !== '.').map((domain) => `${host}.${domain}`);
  return host.split('.').length > resolverOption('ndots', 1) ? [host, ...searched] : [...searched, host];
}

/** A number from the `options` of resolv.conf, such as `ndots:5`. Only `ndots` can be 0. */
export function resolverOption(name: 'ndots' | 'timeout' | 'attempts', fallback: number): number {
  const lines = linesOf('/etc/resolv.conf').filter((line) => line.startsWith('options'));
  const option = [...lines, process.env.RES_OPTIONS ?? '']
    .flatMap(wordsOf)
    .findLast((word) => word.startsWith(`${name}:`));
  const value = Number.parseInt(option?.slice(name.length + 1) ?? '', 10);
  return Number.isNaN(value) ? fallback : Math.min(30, Math.max(name === 'ndots' ? 0 : 1, value));
}

/** Whether the system also has names from elsewhere, such as mDNS or LDAP. */
export function hasOtherSources(): boolean {
  const sources = linesOf('/etc/nsswitch.conf').find((line) => /^\s*hosts:/.test(line)) ?? '';
  return wordsOf(sources.replace(/hosts:|\[.*?\]/g, ' ')).some((source) => source !== 'files' && source !== 'dns');
}

/** Read for each lookup, so that an edit takes effect. A file that is absent, or closed to this user, is empty. */
function linesOf(path: string): string[] {
  try {
    return readFileSync(path, 'utf8').split('\n');
  } catch (error) {
    if (['ENOENT', 'EACCES'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw error;
  }
}

function wordsOf(line: string): string[] {
  return line.replace(/[#;].*/, '').match(/\S+/g) ?? [];
}
