import * as v from 'valibot';
import { MAX_GENERATION } from '../protocol/core/fencing.js';
import { amount, count, durationMs, name, only, type Refuse, setting } from '../protocol/core/schemas.js';
import { MIN_LEASE_TTL_MS } from '../protocol/leases/settings.js';
import {
  BUILT_IN_SETTINGS,
  DEFAULT_QUORUM_SETTINGS as DEFAULTS,
  MAX_VOTERS,
  type QuorumSettings,
  type VoterSettings,
} from '../protocol/quorum/settings.js';
import { BEATS_PER_TIMEOUT } from '../protocol/raft/host.js';
import { type EtcdAccess, etcdFields, resolveEtcd } from './etcd.js';

export const quorumSchema = only({
  voters: setting(
    v.pipe(v.array(name), v.nonEmpty(), v.maxLength(MAX_VOTERS)),
    'The ids of the first voters, usually 3 or 5.',
  ),
  ...etcdFields,
  heartbeatMs: count(10, 10_000, DEFAULTS.heartbeatMs, 'Between the leader’s heartbeats.'),
  electionTimeoutMs: count(
    50,
    60_000,
    DEFAULTS.electionTimeoutMs,
    'The silence after which a leader is replaced. At least 5 heartbeats and 5 round trips.',
  ),
  evictAfterMs: durationMs(100, DEFAULTS.evictAfterMs, 'How long a member is DEAD before it leaves the roster.'),
  maxClockDrift: amount(
    0,
    0.25,
    DEFAULTS.maxClockDrift,
    'How far any clock’s rate may be from true. Higher is safer, and shortens leases.',
  ),
  maxLeaseTtlMs: count(
    MIN_LEASE_TTL_MS,
    86_400_000,
    DEFAULTS.maxLeaseTtlMs,
    'The longest ttl, and the wait after a recovery.',
  ),
  generation: count(
    0,
    MAX_GENERATION,
    DEFAULTS.generation,
    'Raise it to keep tokens rising when a quorum is replaced by another.',
  ),
});

export interface RaftConfig extends VoterSettings {
  readonly backEnd: 'raft';
}

export interface EtcdConfig extends QuorumSettings, EtcdAccess {
  readonly backEnd: 'etcd';
}

export type QuorumConfig = RaftConfig | EtcdConfig;

export function resolveQuorum(
  options: v.InferOutput<typeof quorumSchema>,
  node: { id: string; dataDir?: string; baseDir: string },
  refuse: Refuse,
): QuorumConfig {
  const { voters, etcd, tls, user, password, passwordFile, ...settings } = options;
  const { heartbeatMs, electionTimeoutMs } = settings;
  if (electionTimeoutMs < BEATS_PER_TIMEOUT * heartbeatMs) {
    throw refuse(
      'quorum',
      `"quorum.electionTimeoutMs" is under ${BEATS_PER_TIMEOUT} heartbeats. Raise it to ${BEATS_PER_TIMEOUT * heartbeatMs}, or lower "quorum.heartbeatMs"`,
    );
  }
  if (!voters === !etcd)
    throw refuse('quorum', '"quorum" needs either "quorum.voters" or "quorum.etcd". Set exactly one');
  if (!voters) return { ...settings, backEnd: 'etcd', ...resolveEtcd(options, node.baseDir, refuse) };

  if (tls ?? user ?? password ?? passwordFile)
    throw refuse('quorum', '"quorum.tls", "quorum.user" and its password are only for etcd. Remove them');
  if (new Set(voters).size < voters.length) throw refuse('quorum', '"quorum.voters" names a voter twice. Remove one');
  if (voters.includes(node.id) && !node.dataDir)
    throw refuse('dataDir', 'this node is a voter, which needs a "dataDir". Set one');
  return { ...settings, backEnd: 'raft', voters, ...BUILT_IN_SETTINGS };
}
