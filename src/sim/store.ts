import type { Store } from '../actors/quorum/actor.js';
import type { Outcome } from '../protocol/core/errors.js';
import type { TextRequest, TextSwap } from '../wire/store-codec.js';
import type { VirtualClock } from './clock.js';
import type { Links } from './links.js';
import type { SimThread } from './thread.js';

/** Its name among the hosts, for cutting and delaying its links. */
export const STORE_HOST = 'store';
const TIMEOUT_MS = 2500;
const HEAD = 0;

const failure = (cause: string): Outcome => ({
  failure: { code: 'NO_QUORUM', message: `The store cannot be used (${cause}). Bring it back.` },
});

/** A shared store. A request takes effect whenever it arrives, even after its sender has given up or died. */
export class SimStore {
  rows = new Map<number, string>();
  state: 'up' | 'down' | 'full' = 'up';
  flushMs = 2;
  /** The host that may read, but not write. */
  readOnlyHost: string | undefined;
  /** What the next read of the head gives instead. */
  staleHead: string | undefined;
  readonly listeners = new Set<(host: string, request: TextRequest) => void>();

  constructor(
    private readonly clock: VirtualClock,
    private readonly links: Links,
  ) {}

  get head(): string | undefined {
    return this.rows.get(HEAD);
  }

  get isSound(): boolean {
    return this.state === 'up' && this.flushMs < 50 && !this.readOnlyHost;
  }

  clientOn(host: string, thread: SimThread): Store<TextRequest> {
    const travel = (from: string, to: string, extraMs: number, arrive: () => void): void => {
      const transitMs = this.links.transitMs(from, to, 'stream');
      if (transitMs !== undefined) this.clock.after(transitMs + extraMs, arrive);
    };
    return {
      ask: (request, reply) => {
        let isOpen = true;
        const answer = (outcome: Outcome): void => {
          if (isOpen) thread.hop(() => reply(outcome));
          isOpen = false;
        };
        this.clock.after(TIMEOUT_MS, () => answer(failure('no answer in time')));
        travel(host, STORE_HOST, request.type === 'swap' ? this.flushMs : 0, () => {
          for (const listener of this.listeners) listener(host, request);
          const outcome = this.#serve(host, request);
          travel(STORE_HOST, host, 0, () => answer(outcome));
        });
      },
    };
  }

  #serve(host: string, request: TextRequest): Outcome {
    if (this.state === 'down') return failure('it is down');
    if (request.type === 'swap' && (this.state === 'full' || host === this.readOnlyHost))
      return failure('it refuses the write');
    if (request.type === 'swap') return { value: this.#swap(request) };
    if (request.type === 'readLog') {
      const keys = Array.from({ length: request.last - request.first + 1 }, (_, offset) => request.first + offset);
      return { value: keys.flatMap((key) => this.rows.get(key) ?? []) };
    }
    const value = this.staleHead ?? this.head;
    this.staleHead = undefined;
    return { value };
  }

  #swap({ expected, head, record, dropBelow }: TextSwap): boolean {
    if (expected !== this.head) return false;
    if (dropBelow) for (const key of this.rows.keys()) if (key < dropBelow) this.rows.delete(key);
    if (record) this.rows.set(record.key, record.text);
    this.rows.set(HEAD, head);
    return true;
  }
}
