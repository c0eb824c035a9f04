import { createRequire } from 'node:module';

// SIGUSR1 opens Node's debugger, to every user of the host, unless the signal has a listener.
process.on('SIGUSR1', () => undefined);

// The signal may have come while Node was starting, before any code of ours could run.
const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
if (process.features.inspector && !/--inspect(?!-p)/.test(flags)) {
  const inspector: typeof import('node:inspector') = createRequire(import.meta.url)('node:inspector');
  if (inspector.url()) {
    inspector.close();
    // Node acts on the signal twice: by an interrupt, and again when its event loop next polls.
    setImmediate(() => setImmediate(inspector.close));
  }
}
