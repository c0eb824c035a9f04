// A preload: in every thread, the wall clock is off by CLOCK_OFFSET_MS, and jumps two hours to or fro twice a second.
const { writeSync } = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const threads = require('node:worker_threads');

const trueNow = Date.now;
const now = () => trueNow() + Number(process.env.CLOCK_OFFSET_MS) + (trueNow() % 1000 < 500 ? 3_600_000 : -3_600_000);

globalThis.Date = class extends Date {
  static now = now;

  constructor(...parts) {
    super(...(parts.length > 0 ? parts : [now()]));
  }
};

// Each thread says what it reads, so that a test can tell that its clock is wrong.
if (!threads.isMainThread) writeSync(2, `${Date.now()}\n`);

// Actors do not inherit their host's flags.
threads.Worker = class extends threads.Worker {
  constructor(file, options) {
    super(file, { ...options, execArgv: ['--require', __filename] });
  }
};
syncBuiltinESMExports();
