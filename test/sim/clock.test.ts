import fc from 'fast-check';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../dist/sim/clock.js';

test('timers run in time order, and those of one instant in the order they were set', () => {
  const plan = fc.array(fc.record({ afterMs: fc.nat(5), delayMs: fc.nat(25) }), { size: 'medium' });
  fc.assert(
    fc.property(plan, (steps) => {
      const clock = new VirtualClock();
      const [set, ran] = [[], []];
      for (const [order, { afterMs, delayMs }] of steps.entries()) {
        clock.runFor(afterMs);
        set.push({ order, atMs: clock.nowMs + delayMs });
        clock.after(delayMs, () => ran.push({ order, atMs: clock.nowMs }));
      }
      clock.runFor(25);
      expect(ran).toEqual(set.toSorted((a, b) => a.atMs - b.atMs));
    }),
  );
});
