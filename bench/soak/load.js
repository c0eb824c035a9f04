const SENT = ['shardRequests', 'requests', 'broadcasts'];
const STALL_MS = 120_000;

/** What the processes say that they have done. A failure's name is its kind, a space and its code. */
export class Load {
  counts = {};
  /** By code. */
  warnings = {};
  #doneAtMs = new Map();

  /** `sender` is given for a process that lasts the whole run, and so must never stop sending. */
  listener(sender) {
    const senderKinds = sender ? SENT : [];
    const nameOf = (kind) => (senderKinds.includes(kind) ? `${kind} of ${sender}` : kind);
    const watched = [...senderKinds, 'singletonSteps', 'ticks'];
    for (const name of watched.map(nameOf)) if (!this.#doneAtMs.has(name)) this.#doneAtMs.set(name, performance.now());
    return ({ event, counts, code }) => {
      if (event === 'warning') this.warnings[code] = (this.warnings[code] ?? 0) + 1;
      if (event !== 'load') return;
      for (const [kind, count] of Object.entries(counts)) {
        this.counts[kind] = (this.counts[kind] ?? 0) + count;
        if (watched.includes(kind)) this.#doneAtMs.set(nameOf(kind), performance.now());
      }
    };
  }

  /** Idle processes would be flat too, and prove nothing. */
  requireFlowing() {
    const stalled = [...this.#doneAtMs].filter(([, atMs]) => performance.now() - atMs > STALL_MS);
    if (stalled.length === 0) return;
    const names = stalled.map(([name]) => name).join(', ');
    throw new Error(`The load has stopped. No success in ${STALL_MS / 1000} s: ${names}`);
  }

  get sent() {
    return SENT.map((kind) => {
      const failures = Object.entries(this.counts).filter(([name]) => name.startsWith(`${kind} `));
      const failed = failures.reduce((total, [, count]) => total + count, 0);
      return { kind, made: (this.counts[kind] ?? 0) + failed, failed };
    });
  }
}
