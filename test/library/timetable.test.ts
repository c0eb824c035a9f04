import { expect, onTestFinished, test, vi } from 'vitest';
import { timetableOf } from '../../dist/node/timetable.js';

function ticks(schedule: string | number, timezone: string | undefined, from: string, count: number) {
  const next = timetableOf(schedule, timezone);
  let atMs = Date.parse(from);
  return Array.from({ length: count }, () => {
    atMs = next(atMs);
    return new Date(atMs).toISOString().slice(5, 19);
  });
}

test.for([
  ['*/5 * * * *', undefined, '2030-01-01T00:05Z', ['01-01T00:10:00', '01-01T00:15:00']],
  ['*/20 * * * * *', undefined, '2030-01-01T00:00:19.999Z', ['01-01T00:00:20', '01-01T00:00:40']],
  [' 0 6 * * MON-FRI\r\n', 'Asia/Kolkata', '2030-01-04T00:00Z', ['01-04T00:30:00', '01-07T00:30:00']],
  ['@daily', undefined, '2030-01-01T12:00Z', ['01-02T00:00:00']],
  ['30s', undefined, '2030-01-01T00:00:29Z', ['01-01T00:00:30', '01-01T00:01:00']],
  ['1.5 hours', undefined, '2030-01-01T00:00Z', ['01-01T01:30:00']],
  ['1.1h', undefined, '1970-01-01T00:00Z', ['01-01T01:06:00']],
  [60_000, undefined, '2030-01-01T00:00:01Z', ['01-01T00:01:00']],
  // 02:30 is skipped on the first of these days, and comes twice on the second.
  ['30 2 * * *', 'Europe/Berlin', '2027-03-28T00:00Z', ['03-28T01:00:00', '03-29T00:30:00']],
  ['30 2 * * *', 'Europe/Berlin', '2027-10-31T00:00Z', ['10-31T00:30:00', '11-01T01:30:00']],
])('%j in %s, from %s', ([schedule, timezone, from, expected]) => {
  expect(ticks(schedule, timezone, from, expected.length)).toEqual(expected);
});

test('the host’s own time zone plays no part', () => {
  vi.stubEnv('TZ', 'America/New_York');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(new Date('2027-03-14T12:00Z').getHours()).toBe(8);
  expect(ticks('30 2 * * *', undefined, '2027-03-13T12:00Z', 2)).toEqual(['03-14T02:30:00', '03-15T02:30:00']);
});

test('the next tick is later than any moment of the hour that comes twice', () => {
  for (const schedule of ['*/7 * * * *', '30 2 * * *', '15,45 2 * * *', '* * * * * *']) {
    const next = timetableOf(schedule, 'Europe/Berlin');
    for (let atMs = Date.parse('2027-10-30T23:50Z'); atMs < Date.parse('2027-10-31T02:10Z'); atMs += 61_000)
      expect(next(atMs), `${schedule} at ${new Date(atMs).toISOString()}`).toBeGreaterThan(atMs);
  }
});

test.for([
  ['61 * * * *', undefined, 'minute'],
  ['* * *', undefined, 'cannot be read'],
  ['', undefined, 'cannot be read'],
  ['30', undefined, 'cannot be read'],
  ['0 0 30 2 *', undefined, 'never comes due'],
  ['2030-01-01T00:00:00', undefined, 'not a cron expression'],
  ['5 parsecs', undefined, 'from 100 ms'],
  ['-5s', undefined, 'from 100 ms'],
  [99, undefined, 'from 100 ms'],
  [Number.POSITIVE_INFINITY, undefined, 'from 100 ms'],
  ['1d', 'Europe/Berlin', 'no time zone'],
  ['* * * * *', 'Mars/Olympus', 'time zone'],
])('%j in %s is refused', ([schedule, timezone, says]) => {
  expect(() => timetableOf(schedule, timezone)).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(says) }),
  );
});
