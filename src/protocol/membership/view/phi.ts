import { logNormalTail, median } from '../../core/statistics.js';
import { DEFAULT_SETTINGS, type DetectorSettings } from './settings.js';

const DEFAULTS = DEFAULT_SETTINGS.detector;

/** A gap of this many usual ones, which is over the fallback timeout too, was an outage and not jitter. */
const OUTAGE_GAPS = 5;

/** A normal fit to the recent gaps between heartbeats. */
export interface GapFit {
  readonly meanMs: number;
  readonly stdDevMs: number;
}

/** -log10 of the chance that a gap lasts this long. Finite for any silence. */
export function phiOf(silenceMs: number, meanMs: number, stdDevMs: number): number {
  return Math.abs(logNormalTail((silenceMs - meanMs) / stdDevMs)) / Math.LN10;
}

/** One detector tick. `figures` holds silence, mean and deviation for each peer in turn. */
export function phiOfEach(figures: Float64Array): Float64Array {
  const phis = new Float64Array(figures.length / 3);
  for (let peer = 0; peer < phis.length; peer++) {
    phis[peer] = phiOf(figures[3 * peer] ?? 0, figures[3 * peer + 1] ?? 0, figures[3 * peer + 2] ?? 1);
  }
  return phis;
}

/**
 * The phi accrual failure detector (Hayashibara et al., 2004) for one peer.
 *
 * @example
 * const detector = new PhiDetector();
 * for (const nowMs of [0, 1000, 2000, 3000]) detector.heartbeat(nowMs);
 * detector.isSuspect(3500); // false
 * detector.isSuspect(6000); // true
 */
export class PhiDetector {
  readonly #settings: Omit<DetectorSettings, 'heartbeatIntervalMs' | 'watchers'>;
  readonly #gapsMs: number[] = [];
  #fit: GapFit | undefined;
  #silentSinceMs: number | undefined;
  #isGapOpen = false;

  constructor({
    threshold = DEFAULTS.threshold,
    windowSize = DEFAULTS.windowSize,
    minSamples = DEFAULTS.minSamples,
    fallbackTimeoutMs = DEFAULTS.fallbackTimeoutMs,
    minStdDevMs = DEFAULTS.minStdDevMs,
  }: Partial<DetectorSettings> = {}) {
    this.#settings = { threshold, windowSize, minSamples, fallbackTimeoutMs, minStdDevMs };
  }

  heartbeat(nowMs: number): void {
    if (this.#isGapOpen) this.#record(this.silenceMs(nowMs));
    this.#silentSinceMs = nowMs;
    this.#isGapOpen = true;
  }

  /** Counts silence from now, and keeps the current gap out of the window. */
  resume(nowMs: number): void {
    this.#silentSinceMs = nowMs;
    this.#isGapOpen = false;
  }

  /** `null` under `minSamples` gaps. */
  phi(nowMs: number): number | null {
    return this.#fit ? phiOf(this.silenceMs(nowMs), this.#fit.meanMs, this.#fit.stdDevMs) : null;
  }

  /** Whether phi is over the threshold or, while there is no phi, the silence is over the fallback timeout. */
  isSuspect(nowMs: number): boolean {
    const phi = this.phi(nowMs);
    const { fallbackTimeoutMs, threshold } = this.#settings;
    return phi === null ? this.silenceMs(nowMs) > fallbackTimeoutMs : phi > threshold;
  }

  silenceMs(nowMs: number): number {
    return Math.max(0, nowMs - (this.#silentSinceMs ?? nowMs));
  }

  get samples(): number {
    return this.#gapsMs.length;
  }

  get fit(): GapFit | undefined {
    return this.#fit;
  }

  /** They stay in the window, so that a peer whose pace has really changed is followed once its median has. */
  #withoutOutages(): readonly number[] {
    const { fallbackTimeoutMs } = this.#settings;
    if (this.#gapsMs.every((gap) => gap <= fallbackTimeoutMs)) return this.#gapsMs;
    const longestMs = Math.max(fallbackTimeoutMs, OUTAGE_GAPS * (median(this.#gapsMs) as number));
    return this.#gapsMs.filter((gap) => gap <= longestMs);
  }

  #record(gapMs: number): void {
    const { windowSize, minSamples, minStdDevMs } = this.#settings;
    if (this.#gapsMs.push(gapMs) > windowSize) this.#gapsMs.shift();
    if (this.#gapsMs.length < minSamples) return;
    const gapsMs = this.#withoutOutages();
    const meanMs = gapsMs.reduce((sum, gap) => sum + gap, 0) / gapsMs.length;
    const variance = gapsMs.reduce((sum, gap) => sum + (gap - meanMs) ** 2, 0) / Math.max(1, gapsMs.length - 1);
    this.#fit = { meanMs, stdDevMs: Math.max(Math.sqrt(variance), minStdDevMs) };
  }
}
