import * as z from 'zod';
import { DEFAULT_PORT, formatAddress, parseAddress } from '../protocol/address.js';
import { MAX_SEEDS, MAX_WATCHERS, tagsProblem } from '../protocol/limits.js';
import { DEFAULT_SETTINGS } from '../protocol/membership/settings.js';
import { quote } from '../protocol/text.js';
import { checkedBy, count, durationMs, name } from './fields.js';
import { quorumSchema } from './quorum.js';

const MAX_KEYS = 8;

function address(defaultPort: number | undefined, minPort: number): z.ZodType<string, string> {
  return z.string().transform((text, context) => {
    const parsed = parseAddress(text.trim(), defaultPort);
    if (parsed && parsed.port >= minPort && !/^\d+$/.test(parsed.host)) return formatAddress(parsed);
    context.addIssue({
      code: 'custom',
      message: `must be host:port, such as "10.0.0.1:7946" or "[::1]:7946", and not ${quote(text)}`,
    });
    return z.NEVER;
  });
}

export const seedsSchema = z.array(address(DEFAULT_PORT, 1)).max(MAX_SEEDS);

export const keysSchema = z
  .array(
    z
      .string()
      .trim()
      .regex(/^[\w+/-]{43}=?$/, 'must be 32 bytes in base64: make one with "forge-cli keygen"'),
  )
  .max(MAX_KEYS);

const { gossip, detector, ...timings } = DEFAULT_SETTINGS;

export const configSchema = z.strictObject({
  $schema: z.string().optional().describe('Where an editor finds this schema.'),
  id: name.optional().describe('This node’s name, unique in the cluster. Default: the host name.'),
  cluster: name.default('forge').describe('Nodes with another name are never admitted.'),
  bind: address(DEFAULT_PORT, 0)
    .prefault(`127.0.0.1:${DEFAULT_PORT}`)
    .describe('host:port, for UDP and TCP. Any address but loopback needs a key.'),
  advertise: address(0, 0).optional().describe('The host:port that peers dial. Required with a wildcard bind.'),
  seeds: seedsSchema.default([]).describe('Nodes to join through. A name stands for all its addresses.'),
  keys: keysSchema.optional().describe('Base64 of 32 bytes each. The first seals, all open.'),
  keyFile: z.string().min(1).optional().describe('A file of keys, one a line, in place of keys.'),
  tags: z
    .record(z.string(), z.string())
    .superRefine(checkedBy(tagsProblem))
    .default({})
    .describe('Strings that every member sees.'),
  dataDir: z.string().min(1).optional().describe('State and the control socket. Default for the daemon: .forge/<id>.'),
  http: address(undefined, 0).optional().describe('host:port of the read-only listener and its dashboard.'),
  logLevel: z
    .enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'])
    .default('silent')
    .describe('Default for the daemon: info.'),
  gossip: z
    .strictObject({
      intervalMs: count(
        10,
        600_000,
        gossip.intervalMs,
        'Between rounds. Shorter repairs lost news sooner, for more packets.',
      ),
      fanout: count(1, 16, gossip.fanout, 'Peers in each round.'),
    })
    .prefault({}),
  detector: z
    .strictObject({
      heartbeatIntervalMs: count(
        10,
        600_000,
        detector.heartbeatIntervalMs,
        'Between pings. Shorter finds silence sooner, for more packets.',
      ),
      watchers: count(1, MAX_WATCHERS, detector.watchers, 'Nodes that watch each member. The same on every node.'),
      threshold: z
        .number()
        .min(0.5)
        .max(1000)
        .default(detector.threshold)
        .describe('The phi above which a member may be suspected. Higher is slower and surer.'),
      windowSize: count(2, 10_000, detector.windowSize, 'Gaps remembered. More forgives jitter for longer.'),
      minSamples: count(2, 10_000, detector.minSamples, 'Gaps needed before phi counts.'),
      fallbackTimeoutMs: durationMs(10, detector.fallbackTimeoutMs, 'The silence that is suspect until then.'),
      minStdDevMs: z
        .number()
        .positive()
        .max(600_000)
        .default(detector.minStdDevMs)
        .describe('The least jitter assumed of any member.'),
    })
    .prefault({}),
  suspectTimeoutMs: durationMs(100, timings.suspectTimeoutMs, 'SUSPECT to DEAD without a majority of reports.'),
  majorityGraceMs: durationMs(
    0,
    timings.majorityGraceMs,
    'SUSPECT to DEAD with one: about the longest pause that is forgiven.',
  ),
  reapAfterMs: durationMs(1000, timings.reapAfterMs, 'When a DEAD member leaves the table.'),
  stuckAfterMs: durationMs(100, 5000, 'How long the main thread may be blocked before this node shows as not ready.'),
  quorum: quorumSchema.optional().describe('The roster and leases. The same on every node.'),
});

/** node.json's keys, which `startNode` takes too. */
export type NodeOptions = z.input<typeof configSchema>;
