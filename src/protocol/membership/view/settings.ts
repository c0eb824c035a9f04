export interface DetectorSettings {
  readonly heartbeatIntervalMs: number;
  readonly watchers: number;
  readonly threshold: number;
  readonly windowSize: number;
  readonly minSamples: number;
  readonly fallbackTimeoutMs: number;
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
