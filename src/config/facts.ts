import type { Facts, Setting } from '../protocol/diagnostics/messages.js';
import { fingerprint } from '../wire/keys.js';
import type { Config } from './config.js';

/** What a node tells `doctor` and `keys ls` of its configuration. */
export function factsOf({ keys, membership, quorum }: Config): Facts {
  const { heartbeatMs, electionTimeoutMs, evictAfterMs, maxClockDrift, maxLeaseTtlMs, generation } = quorum ?? {};
  // The listed voters are left out: once the quorum is bootstrapped its log names them.
  const timings = { heartbeatMs, electionTimeoutMs, evictAfterMs, maxClockDrift, maxLeaseTtlMs, generation };
  const settings = [
    ...flatten(membership),
    { name: 'quorum', value: quorum?.backEnd ?? 'off' },
    ...flatten(timings, 'quorum.'),
  ];
  return { fingerprints: keys.map(fingerprint), settings };
}

function flatten(values: object, prefix = ''): Setting[] {
  return Object.entries(values).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return typeof value === 'object'
      ? flatten(value, `${prefix}${key}.`)
      : { name: prefix + key, value: String(value) };
  });
}
