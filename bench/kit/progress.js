import { SingleBar } from 'cli-progress';

/** Runs `work(bar)` under a bar on standard error. Away from a terminal, it prints a line every 15 s. */
export async function withProgress(steps, work) {
  const format = '{bar} {percentage}% {duration_formatted} {step}';
  const bar = new SingleBar({ format, noTTYOutput: true, notTTYSchedule: 15_000, linewrap: null });
  bar.start(steps, 0, { step: 'starting' });
  try {
    return await work(bar);
  } finally {
    bar.stop();
  }
}
