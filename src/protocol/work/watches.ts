import { chunksOf } from '../core/paging.js';
import { jitter } from '../core/random.js';
import { POLL_MS } from '../core/subscribers.js';
import type { Timer } from '../core/timers.js';
import { type Holders, MAX_CLAIMS_PER_CALL } from '../leases/operations.js';
import type { Reviewable } from '../messaging/packets.js';
import type { RunnerContext } from './io.js';

export const MAX_WATCHES = 10_000;

interface Watch {
  /** Of the last word on it. */
  version: number;
  token?: number;
}

/** Follows who holds some leases. The leader tells of each change, and is asked again in case that was lost. */
export class Watches implements Reviewable {
  readonly #names = new Map<number, string>();
  readonly #byName = new Map<string, Map<number, Watch>>();
  readonly #unasked = new Set<string>();
  #poll: Timer | undefined;

  constructor(private readonly context: RunnerContext) {}

  get size(): number {
    return this.#names.size;
  }

  add(id: number, name: string): void {
    this.#names.set(id, name);
    this.#byName.set(name, (this.#byName.get(name) ?? new Map<number, Watch>()).set(id, { version: 0 }));
    this.#unasked.add(name);
    this.context.reviewSoon(this);
  }

  remove(id: number): void {
    const name = this.#names.get(id) ?? '';
    const watches = this.#byName.get(name);
    this.#names.delete(id);
    if (watches?.delete(id) && watches.size === 0) this.#byName.delete(name);
  }

  askAgain(): void {
    for (const name of this.#byName.keys()) this.#unasked.add(name);
    if (this.#unasked.size > 0) this.context.reviewSoon(this);
  }

  review(): void {
    for (const names of chunksOf([...this.#unasked], MAX_CLAIMS_PER_CALL))
      this.context.ask<Holders>(
        { type: 'watchLeases', names },
        (outcome) => 'value' in outcome && this.read(outcome.value),
      );
    this.#unasked.clear();
    this.#poll ??= this.context.after(jitter(this.context.random, POLL_MS), () => {
      this.#poll = undefined;
      this.askAgain();
    });
  }

  read({ version, holders }: Holders): void {
    for (const { name, holder, token } of holders) {
      for (const [id, watch] of this.#byName.get(name) ?? []) {
        if (version < watch.version) continue;
        if (token !== watch.token)
          this.context.perform({ type: 'seen', watch: id, holder: token ? { holder, token } : null });
        Object.assign(watch, { version, token });
      }
    }
  }
}
