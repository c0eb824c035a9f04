import logcdf from '@stdlib/stats-base-dists-normal-logcdf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PhiDetector } from '../../dist/protocol/index.js';
import { phiOf, phiOfEach } from '../../dist/protocol/membership/view/phi.js';

function heard(gapsMs, settings) {
  const detector = new PhiDetector(settings);
  let lastMs = 0;
  detector.heartbeat(lastMs);
  for (const gapMs of gapsMs) {
    lastMs += gapMs;
    detector.heartbeat(lastMs);
  }
  return {
    detector,
    phiAfter: (ms) => detector.phi(lastMs + ms),
    isSuspectAfter: (ms) => detector.isSuspect(lastMs + ms),
  };
}

const cycle = (gapsMs, count) => Array.from({ length: count }, (_, i) => gapsMs[i % gapsMs.length]);
/** The upper tail is the lower tail mirrored about the mean. */
const oracle = (silenceMs, meanMs, stdDevMs) => -logcdf(2 * meanMs - silenceMs, meanMs, stdDevMs) / Math.LN10;

test('a steady node is suspected after 3 s of silence', () => {
  expect(heard(cycle([990, 1000, 1010], 100)).isSuspectAfter(3000)).toBe(true);
});

test('a very jittery node is not', () => {
  expect(heard(cycle([200, 2600, 400, 1800], 100)).isSuspectAfter(3000)).toBe(false);
});

test('phi matches an independent normal tail, with the deviation over n - 1', () => {
  const gaps = fc.array(fc.integer({ min: 1, max: 5000 }), { minLength: 3, maxLength: 100 });
  fc.assert(
    fc.property(gaps, fc.integer({ min: 0, max: 60_000 }), (gapsMs, silenceMs) => {
      const mean = gapsMs.reduce((a, b) => a + b) / gapsMs.length;
      const deviation = Math.hypot(...gapsMs.map((gap) => gap - mean)) / Math.sqrt(gapsMs.length - 1);
      const expected = oracle(silenceMs, mean, Math.max(10, deviation));
      expect(Math.abs(heard(gapsMs).phiAfter(silenceMs) - expected)).toBeLessThan(1e-9 * Math.max(1, expected));
    }),
  );
});

test('phi is exact and rising on both sides of the change of method', () => {
  for (let z = -8; z < 60; z += 0.01) {
    expect(phiOf(z, 0, 1) / oracle(z, 0, 1)).toBeCloseTo(1, 9);
    expect(phiOf(z + 0.01, 0, 1)).toBeGreaterThan(phiOf(z, 0, 1));
  }
});

test('phi is finite for any silence', () => {
  const { phiAfter } = heard([1000, 1000, 1000]);
  fc.assert(fc.property(fc.double({ min: 0, noNaN: true }), (silenceMs) => Number.isFinite(phiAfter(silenceMs))));
  expect(phiAfter(Number.POSITIVE_INFINITY)).toBeLessThan(Number.POSITIVE_INFINITY);
});

test('under three gaps there is no phi, and five seconds decide', () => {
  const { phiAfter, isSuspectAfter } = heard([1000, 1000]);
  expect([phiAfter(4999), isSuspectAfter(4999), isSuspectAfter(5001)]).toEqual([null, false, true]);
});

test('a perfectly regular node is still allowed 10 ms of deviation', () => {
  const { isSuspectAfter } = heard(cycle([1000], 50));
  expect([isSuspectAfter(1055), isSuspectAfter(1057)]).toEqual([false, true]);
});

test('only the latest gaps count', () => {
  expect(heard([4000, ...cycle([1000], 100)]).detector.fit).toEqual({ meanMs: 1000, stdDevMs: 10 });
  expect(heard([4000, ...cycle([1000], 100)], { windowSize: 1000 }).detector.fit.stdDevMs).toBeGreaterThan(250);
});

test('resuming keeps a gap out of the window', () => {
  const { detector } = heard([1000, 1000, 1000]);
  detector.resume(60_000);
  detector.heartbeat(60_005);
  expect([detector.samples, detector.fit.meanMs]).toEqual([3, 1000]);
});

test('a tick gives phi for each peer in turn', () => {
  expect([...phiOfEach(Float64Array.of(1000, 1000, 10, 1500, 1000, 100))]).toEqual([
    phiOf(1000, 1000, 10),
    phiOf(1500, 1000, 100),
  ]);
});

test('a setting that is undefined has its default', () => {
  expect(heard([1000, 1000, 1000], { threshold: undefined, minStdDevMs: undefined }).isSuspectAfter(3000)).toBe(true);
});

test('a detector keeps the settings that it was made with', () => {
  const settings = { fallbackTimeoutMs: 100 };
  const detector = new PhiDetector(settings);
  detector.heartbeat(0);
  settings.fallbackTimeoutMs = 1_000_000;
  expect(detector.isSuspect(500)).toBe(true);
});

test('an outage does not dull the detector, wherever it falls in the window', () => {
  for (const before of [0, 1, 50]) {
    const { detector } = heard([...cycle([1000], before), 300_000, ...cycle([1000], 3)]);
    expect(detector.fit).toEqual({ meanMs: 1000, stdDevMs: 10 });
  }
});

test('a peer that has really slowed down is followed', () => {
  expect(heard([...cycle([1000], 100), ...cycle([30_000], 100)]).detector.fit?.meanMs).toBe(30_000);
  expect(heard(cycle([20_000, 60_000], 20)).detector.fit?.meanMs).toBe(40_000);
});
