// Some work must not be cut short. Ending a thread while it loads an addon, or requires an ES module, aborts the
// process. Ending one inside an LMDB transaction leaves it waiting on its own lock, and the process can never exit.
import threads = require('node:worker_threads');

const KEY = 'forge-cluster.flags';
const [IS_ENDING, IS_BUSY] = [0, 1];

/** Ending a thread ends its own workers too, so they share its flags. */
const inherited = threads.getEnvironmentData(KEY) as Int32Array | undefined;

/** On a `GuardedWorker` that is about to be ended, it waits for that, and the work is never begun. */
function uninterrupted<Result>(work: () => Result): Result {
  if (!inherited) return work();
  // Each side raises its own flag before it reads the other's, so at least one sees both.
  Atomics.store(inherited, IS_BUSY, 1);
  try {
    if (!Atomics.load(inherited, IS_ENDING)) return work();
  } finally {
    Atomics.store(inherited, IS_BUSY, 0);
    Atomics.notify(inherited, IS_BUSY);
  }
  for (;;) Atomics.wait(inherited, IS_ENDING, 1);
}

export = { KEY, IS_ENDING, IS_BUSY, inherited, uninterrupted };
