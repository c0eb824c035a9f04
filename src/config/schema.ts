import * as v from 'valibot';
import { DEFAULT_PORT } from '../protocol/core/address.js';
import { MAX_WATCHERS, type Tags } from '../protocol/core/limits.js';
import {
  address,
  amount,
  count,
  durationMs,
  KEY,
  name,
  only,
  seedsSchema,
  setting,
  tags,
  text,
  wholeNumber,
} from '../protocol/core/schemas.js';
import { DEFAULT_SETTINGS } from '../protocol/membership/view/settings.js';
import { quorumSchema } from './quorum-settings.js';

const MAX_KEYS = 8;
const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;

const key = v.pipe(v.string(), v.trim(), v.regex(KEY, 'must be 32 bytes in base64: make one with "forge-cli keygen"'));
export const keysSchema = v.pipe(v.array(key), v.maxLength(MAX_KEYS));

const { gossip, detector, ...timings } = DEFAULT_SETTINGS;

const gossipSchema = only({
  intervalMs: durationMs(
    10,
    gossip.intervalMs,
    'Between rounds. Shorter repairs lost updates sooner, for more packets.',
    600_000,
  ),
  fanout: count(1, 16, gossip.fanout, 'Peers in each round.'),
});

const detectorSchema = only({
  heartbeatIntervalMs: durationMs(
    10,
    detector.heartbeatIntervalMs,
    'Between pings. Shorter finds silence sooner, for more packets.',
    600_000,
  ),
  watchers: count(1, MAX_WATCHERS, detector.watchers, 'Nodes that watch each member. The same on every node.'),
  threshold: amount(
    0.5,
    1000,
    detector.threshold,
    'The phi above which a member may be suspected. Higher is slower and surer.',
  ),
  windowSize: count(2, 10_000, detector.windowSize, 'Gaps remembered. More forgives jitter for longer.'),
  minSamples: count(2, 10_000, detector.minSamples, 'Gaps needed before phi counts.'),
  fallbackTimeoutMs: durationMs(10, detector.fallbackTimeoutMs, 'The silence that is suspect until then.'),
  minStdDevMs: amount(0.001, 600_000, detector.minStdDevMs, 'The least jitter assumed of any member.'),
});

export const configSchema = only({
  $schema: setting(v.string(), 'Where an editor finds this schema.'),
  id: setting(name, 'This node’s name, unique in the cluster. Default: the host name.'),
  cluster: setting(name, 'Nodes with another name are never admitted.', 'forge'),
  bind: setting(
    address(DEFAULT_PORT, 0),
    'host:port, for UDP and TCP. Any address but loopback needs a key.',
    `127.0.0.1:${DEFAULT_PORT}`,
  ),
  advertise: setting(address(0, 0), 'The host:port that peers dial. Required with a wildcard bind.'),
  seeds: setting(seedsSchema(true), 'Nodes to join through. A name stands for all its addresses.', []),
  keys: setting(
    keysSchema,
    'Base64 of 32 bytes each. The first encrypts; any of them decrypts. Default, on loopback only: this user’s own key.',
  ),
  keyFile: setting(text, 'A file of keys, one a line, in place of keys.'),
  tags: setting(
    v.pipe(
      v.custom<Tags>((given) => typeof given !== 'string', 'must be pairs such as "role=api,zone=a"'),
      tags,
    ),
    'Strings that every member sees.',
    {},
  ),
  dataDir: setting(text, 'State and the control socket. Default for the daemon: .forge/<id>.'),
  socketGroup: setting(
    v.union([text, wholeNumber], 'must be a group’s name or number'),
    'A group whose users may use the control socket too, and so control the node. Default: only its own user may.',
  ),
  http: setting(address(undefined, 0), 'host:port of the read-only listener and its dashboard.'),
  logLevel: setting(
    v.picklist(LOG_LEVELS, `must be one of ${LOG_LEVELS.join(', ')}`),
    'Default for the daemon: info.',
    'silent',
  ),
  gossip: setting(gossipSchema, 'The anti-entropy rounds, which repair lost updates.', {}),
  detector: setting(detectorSchema, 'Heartbeats, and the phi accrual failure detector.', {}),
  suspectTimeoutMs: durationMs(100, timings.suspectTimeoutMs, 'SUSPECT to DEAD without a majority of reports.'),
  majorityGraceMs: durationMs(
    0,
    timings.majorityGraceMs,
    'SUSPECT to DEAD with one: about the longest pause that is forgiven.',
  ),
  reapAfterMs: durationMs(1000, timings.reapAfterMs, 'When a DEAD member leaves the table.'),
  stuckAfterMs: durationMs(100, 5000, 'How long the main thread may be blocked before this node shows as not ready.'),
  quorum: setting(quorumSchema, 'The roster and leases. The same on every node.'),
});
