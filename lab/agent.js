import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/** A process that runs one member, of whichever product, and logs to standard output. */
export class Agent {
  /** The latest `member` event for each member that has not been reaped. */
  view = new Map();
  #child;

  constructor(child) {
    this.#child = child;
    this.log = createInterface({ input: child.stdout });
    /** Resolves to `{ code, signal, stderr }`, once the log has been read to its end. */
    this.exited = Promise.all([once(child, 'close'), text(child.stderr)]).then(([[code, signal], stderr]) => ({
      code,
      signal,
      stderr,
    }));
  }

  get pid() {
    return this.#child.pid;
  }

  get isUp() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  signal(name) {
    this.#child.kill(name);
  }

  async end(signal = 'SIGTERM') {
    this.signal(signal);
    await this.exited;
  }
}
