import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { type Address, isLoopback } from '../protocol/core/address.js';
import { configError } from '../protocol/core/errors.js';
import type { Tags } from '../protocol/core/limits.js';
import { check } from '../protocol/core/schemas.js';
import type { MembershipSettings } from '../protocol/membership/view/settings.js';
import { advertiseProblem, resolveAddresses } from './addresses.js';
import { readSecretFile } from './file.js';
import { plainValues } from './plain.js';
import { type QuorumConfig, resolveQuorum } from './quorum-settings.js';
import { configSchema, keysSchema } from './schema.js';
import type { Source } from './source.js';

/** Settings that have been checked, with every default filled in and every path made absolute. */
export interface Config {
  readonly id: string;
  readonly cluster: string;
  readonly bind: Address;
  /** Port 0 stands for the bound port. */
  readonly advertise: string | undefined;
  readonly seeds: readonly string[];
  /** Those that are set. With none, `withUserKey` supplies one. */
  readonly keys: readonly string[];
  readonly tags: Tags;
  readonly dataDir: string | undefined;
  readonly socketGroup: string | number | undefined;
  readonly http: Address | undefined;
  readonly logLevel: string;
  readonly stuckAfterMs: number;
  readonly membership: MembershipSettings;
  readonly quorum: QuorumConfig | undefined;
}

export function resolveConfig(source: Source): Config {
  const refuse = (key: string, problem: string): Error =>
    configError(source.originOf(key), problem.replace(/(?<![.?])$/, '.'));
  const options = check(configSchema, plainValues(source.values), refuse);
  const { id = hostname(), cluster, tags, dataDir, logLevel, keyFile } = options;
  const { gossip, detector, suspectTimeoutMs, reapAfterMs, socketGroup } = options;

  if (keyFile && options.keys) throw refuse('keyFile', '"keys" and "keyFile" are both set. Keep one');
  const keys = keyFile ? readKeyFile(source.baseDir, keyFile) : (options.keys ?? []);
  const { bind, advertise, seeds, http } = resolveAddresses(options);
  if (keys.length === 0 && !isLoopback(bind.host)) {
    const problem = `"bind" is ${options.bind}, which is not loopback, so it needs a key. Run "forge-cli keygen", and put the key in "keys" on every node`;
    throw refuse('bind', problem);
  }
  const undialable = advertiseProblem(bind, advertise);
  if (undialable) throw refuse('advertise', undialable);
  if (socketGroup !== undefined && !dataDir)
    throw refuse('socketGroup', '"socketGroup" is set, but there is no socket without a "dataDir". Set one');
  if (detector.minSamples > detector.windowSize)
    throw refuse('detector', '"detector.minSamples" is over "detector.windowSize", so phi would never count. Lower it');
  const hasty = '"detector.fallbackTimeoutMs" must be at least twice "detector.heartbeatIntervalMs". Raise it';
  if (detector.fallbackTimeoutMs < 2 * detector.heartbeatIntervalMs) throw refuse('detector', hasty);

  // A majority never makes the wait longer.
  const majorityGraceMs = Math.min(options.majorityGraceMs, suspectTimeoutMs);
  return {
    id,
    cluster,
    bind,
    advertise,
    seeds,
    keys,
    tags,
    dataDir: dataDir && resolve(source.baseDir, dataDir),
    socketGroup: typeof socketGroup === 'string' && /^\d+$/.test(socketGroup) ? Number(socketGroup) : socketGroup,
    http,
    logLevel,
    stuckAfterMs: options.stuckAfterMs,
    quorum: options.quorum && resolveQuorum(options.quorum, { id, dataDir, baseDir: source.baseDir }, refuse),
    membership: { gossip, detector, suspectTimeoutMs, majorityGraceMs, reapAfterMs },
  };
}

function readKeyFile(baseDir: string, file: string): string[] {
  const keys = readSecretFile(baseDir, file, 'keyFile').replace(/#.*/g, '').split(/\s+/).filter(Boolean);
  const path = resolve(baseDir, file);
  if (keys.length === 0) throw configError(path, 'it holds no key. Make it with "forge-cli keygen > FILE".');
  const subjectOf = (_: unknown, index: string): string => (index ? `key ${Number(index) + 1}` : 'the value');
  return check(keysSchema, keys, (_, problem) => configError(path, `${problem}.`), subjectOf);
}
