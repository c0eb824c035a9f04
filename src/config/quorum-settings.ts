import * as v from 'valibot';
import { MAX_GENERATION } from '../protocol/core/fencing.js';
import { amount, count, durationMs, name, only, type Refuse, setting } from '../protocol/core/schemas.js';
import { MIN_LEASE_TTL_MS } from '../protocol/leases/settings.js';
import {
  BUILT_IN_SETTINGS,
  COMPACT_STORE_AFTER_ENTRIES,
  DEFAULT_QUORUM_SETTINGS as DEFAULTS,
  MAX_VOTERS,
  type StoreSettings,
  type VoterSettings,
} from '../protocol/quorum/settings.js';
import { BEATS_PER_TIMEOUT } from '../protocol/raft/host.js';
import { type EtcdAccess, type PostgresAccess, resolveEtcd, resolvePostgres, storeFields } from './store-access.js';

export const quorumSchema = only({
  voters: setting(
    v.pipe(v.array(name), v.nonEmpty(), v.maxLength(MAX_VOTERS)),
    'The ids of the first voters, usually 3 or 5.',
  ),
  ...storeFields,
  heartbeatMs: durationMs(10, DEFAULTS.heartbeatMs, 'Between the leader’s heartbeats.', 10_000),
  electionTimeoutMs: durationMs(
    50,
    DEFAULTS.electionTimeoutMs,
    'The silence after which a leader is replaced. At least 5 heartbeats and 5 round trips.',
    60_000,
  ),
  evictAfterMs: durationMs(100, DEFAULTS.evictAfterMs, 'How long a member is DEAD before it leaves the roster.'),
  maxClockDrift: amount(
    0,
    0.25,
    DEFAULTS.maxClockDrift,
    'How far any clock’s rate may be from true. Higher is safer, and shortens leases.',
  ),
  maxLeaseTtlMs: durationMs(
    MIN_LEASE_TTL_MS,
    DEFAULTS.maxLeaseTtlMs,
    'The longest ttl, and the wait after a recovery.',
    86_400_000,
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

export interface EtcdConfig extends StoreSettings, EtcdAccess {
  readonly backEnd: 'etcd';
}

export interface PostgresConfig extends StoreSettings, PostgresAccess {
  readonly backEnd: 'postgres';
}

export type QuorumConfig = RaftConfig | EtcdConfig | PostgresConfig;

export function resolveQuorum(
  options: v.InferOutput<typeof quorumSchema>,
  node: { id: string; dataDir?: string; baseDir: string },
  refuse: Refuse,
): QuorumConfig {
  const { voters, etcd, postgres, tls, user, password, passwordFile, ...settings } = options;
  const { heartbeatMs, electionTimeoutMs } = settings;
  if (electionTimeoutMs < BEATS_PER_TIMEOUT * heartbeatMs) {
    throw refuse(
      'quorum',
      `"quorum.electionTimeoutMs" is under ${BEATS_PER_TIMEOUT} heartbeats. Raise it to ${BEATS_PER_TIMEOUT * heartbeatMs}, or lower "quorum.heartbeatMs"`,
    );
  }
  if ([voters, etcd, postgres].filter(Boolean).length !== 1)
    throw refuse('quorum', '"quorum" needs "quorum.voters", "quorum.postgres" or "quorum.etcd". Set exactly one');
  const onStore = { ...settings, compactAfterEntries: COMPACT_STORE_AFTER_ENTRIES };
  if (etcd) return { ...onStore, backEnd: 'etcd', store: 'etcd', ...resolveEtcd(options, node.baseDir, refuse) };
  if (!voters)
    return { ...onStore, backEnd: 'postgres', store: 'postgres', ...resolvePostgres(options, node.baseDir, refuse) };

  if (tls ?? user ?? password ?? passwordFile)
    throw refuse(
      'quorum',
      '"quorum.tls", "quorum.user" and its password are only for etcd and PostgreSQL. Remove them',
    );
  if (new Set(voters).size < voters.length) throw refuse('quorum', '"quorum.voters" names a voter twice. Remove one');
  if (voters.includes(node.id) && !node.dataDir)
    throw refuse('dataDir', 'this node is a voter, which needs a "dataDir". Set one');
  return { ...settings, backEnd: 'raft', voters, ...BUILT_IN_SETTINGS };
}
