import { Presets, SingleBar } from 'cli-progress';
import type { Progress } from '../sim/pool.js';

/** Runs work under a progress bar on standard error. Off a terminal there is none. */
export async function withProgress<Result>(work: (onProgress: Progress) => Promise<Result>): Promise<Result> {
  const format = '{bar} {value}/{total}, {duration_formatted}';
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  bar.start(1, 0);
  try {
    return await work((done, total) => {
      bar.setTotal(total);
      bar.update(done);
    });
  } finally {
    bar.stop();
  }
}
