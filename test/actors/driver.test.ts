import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../dist/actors/runtime/clocks.js';
import { Driver } from '../../dist/actors/runtime/driver.js';
import { OpenCalls } from '../../dist/actors/runtime/open-calls.js';
import { VirtualClock } from '../../dist/sim/clock.js';

test('a machine that is overdue is woken without a negative delay, of which newer Nodes warn', () => {
  const setTimer = vi.spyOn(globalThis, 'setTimeout').mockReturnValue(undefined);
  onTestFinished(() => setTimer.mockRestore());
  const overdue = { wakeAtMs: -10, step: () => [] };
  new Driver(systemClock, overdue, vi.fn()).step({ type: 'tick' });
  expect(setTimer).toHaveBeenCalledExactlyOnceWith(expect.any(Function), 1);
});

test('a machine is woken when it last asked to be, whether that moved forward or back', () => {
  const clock = new VirtualClock();
  const ticks = [];
  const step = ({ wakeAtMs = Number.POSITIVE_INFINITY, type }, nowMs) => {
    if (type === 'tick') ticks.push(nowMs);
    machine.wakeAtMs = wakeAtMs;
    return [];
  };
  const machine = { wakeAtMs: 0, step };
  const driver = new Driver(clock, machine, vi.fn());
  for (const wakeAtMs of [50, 10, 30]) driver.step({ wakeAtMs });
  clock.runFor(100);
  expect(ticks).toEqual([30]);
});

test('a call to another thread fails once, after 20 s, and one that was answered leaves no timer running', () => {
  const clock = new VirtualClock();
  const calls = new OpenCalls(clock, { code: 'TIMEOUT' });
  const [first, second] = [vi.fn(), vi.fn()];
  const answerFirst = calls.open(first);
  clock.runFor(5000);
  const answerSecond = calls.open(second);
  clock.runFor(15_000);
  expect(first).not.toHaveBeenCalled();
  clock.runFor(1000);
  for (const answer of [answerFirst, answerSecond]) answer({ value: 1 });
  expect([first.mock.calls, second.mock.calls]).toEqual([[[{ failure: { code: 'TIMEOUT' } }]], [[{ value: 1 }]]]);
  const setTimer = vi.spyOn(clock, 'at');
  clock.runFor(60_000);
  expect(setTimer).not.toHaveBeenCalled();
});
