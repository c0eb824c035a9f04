import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../dist/actors/runtime/clocks.js';
import { Driver } from '../../dist/actors/runtime/driver.js';

test('a machine that is overdue is woken without a negative delay, of which newer Nodes warn', () => {
  const setTimer = vi.spyOn(globalThis, 'setTimeout').mockReturnValue(undefined);
  onTestFinished(() => setTimer.mockRestore());
  const overdue = { wakeAtMs: -10, step: () => [] };
  new Driver(systemClock, overdue, vi.fn()).step({ type: 'tick' });
  expect(setTimer).toHaveBeenCalledExactlyOnceWith(expect.any(Function), 1);
});
