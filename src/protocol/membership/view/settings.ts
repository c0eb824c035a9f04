export interface DetectorSettings {
  /** Between pings. */
  readonly heartbeatIntervalMs: number;
  /** Nodes that watch each member. */
  readonly watchers: number;
  /** The phi above which a member may be suspected. */
  readonly threshold: number;
  /** Gaps remembered. */
  readonly windowSize: number;
  /** Gaps needed before phi counts. */
  readonly minSamples: number;
  /** The silence that is suspect until then. */
  readonly fallbackTimeoutMs: number;
  /** The least jitter assumed of any member. */
  readonly minStdDevMs: number;
}

export interface MembershipSettings {
  readonly gossip: { readonly intervalMs: number; readonly fanout: number };
  readonly detector: DetectorSettings;
  readonly suspectTimeoutMs: number;
  readonly majorityGraceMs: number;
  readonly reapAfterMs: number;
}

export const DEFAULT_SETTINGS: MembershipSettings = {
  gossip: { intervalMs: 1000, fanout: 3 },
  detector: {
    heartbeatIntervalMs: 1000,
    watchers: 5,
    threshold: 8,
    windowSize: 100,
    minSamples: 3,
    fallbackTimeoutMs: 5000,
    minStdDevMs: 10,
  },
  suspectTimeoutMs: 10_000,
  majorityGraceMs: 4000,
  reapAfterMs: 3_600_000,
};
