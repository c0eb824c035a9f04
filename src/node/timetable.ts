import { Cron } from 'croner';
import parseDuration from 'ms';
import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';

const MIN_INTERVAL_MS = 100;
const MAX_INTERVAL_MS = 366 * 86_400_000;
const MAX_LENGTH = 1000;

/** Returns what gives the first tick after a Unix time. Intervals count from 1970, so every node finds the same ticks. */
export function timetableOf(schedule: string | number, timezone: string | undefined): (afterMs: number) => number {
  const refuse = (problem: string): never => {
    const remedy =
      'Give a cron expression such as "*/5 * * * *", a duration such as "30s", or a number of milliseconds.';
    throw new ForgeError('INVALID_ARGUMENT', `The schedule ${quote(String(schedule))} ${problem}. ${remedy}`);
  };
  if (typeof schedule === 'number' || /^\s*-?[\d.]+\s*[a-z]+\s*$/i.test(schedule)) {
    const intervalMs = typeof schedule === 'number' ? schedule : Math.round(parseDuration(schedule.trim() as '1s'));
    if (!Number.isInteger(intervalMs) || intervalMs < MIN_INTERVAL_MS || intervalMs > MAX_INTERVAL_MS)
      refuse(`is not a whole number of milliseconds from ${MIN_INTERVAL_MS} ms to a year`);
    if (timezone !== undefined) refuse('is an interval, which has no time zone');
    return (afterMs) => (Math.floor(afterMs / intervalMs) + 1) * intervalMs;
  }
  // Croner would take it for a date.
  if (schedule.includes(':') || schedule.length > MAX_LENGTH) refuse('is not a cron expression');
  // A fixed offset is many times quicker than a named zone.
  const zone = timezone === undefined ? { utcOffset: 0 } : { timezone: requireZone(timezone) };
  let cron!: Cron;
  try {
    cron = new Cron(schedule, { ...zone, mode: '5-or-6-parts' });
  } catch (error) {
    refuse(`cannot be read (${messageOf(error).replace('CronPattern: ', '').replace(/\.$/, '')})`);
  }
  if (!cron.nextRun()) refuse('never comes due');
  return (afterMs) => cron.nextRun(new Date(afterMs))?.getTime() ?? Number.MAX_SAFE_INTEGER;
}

function requireZone(timeZone: string): string {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw new ForgeError(
      'INVALID_ARGUMENT',
      `The time zone ${quote(timeZone)} is not known. Give a name such as "Europe/Berlin".`,
    );
  }
}
