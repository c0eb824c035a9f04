import { type Cases, handle } from '../../protocol/core/operations.js';
import type { Answer, Emit, Identity } from '../../protocol/core/runtime.js';
import type { Directory } from '../../protocol/messaging/context.js';
import type { Packet } from '../../protocol/messaging/packets.js';
import { Router, type RouterEffect, type RouterInput } from '../../protocol/messaging/router.js';
import { packFrame, unpackFrame } from '../../wire/packets.js';
import { Driver } from '../runtime/driver.js';
import type { Platform, Port } from '../runtime/platform.js';
import { type Crossing, type Flat, flatten, unflatten } from './crossing.js';

export type Transmit = (frame: readonly Packet[]) => void;

/** One process's end of its link to the router. */
export interface Attachment {
  readonly transmit: Transmit;
  detach(): void;
}

/**
 * Runs a node's router on the host's thread, where the handlers and the socket are. Its port to the network actor needs
 * no bounded channel: each stream has a window, and only the router can open that again.
 */
export class RouterActor {
  readonly #driver: Driver<RouterInput, RouterEffect>;
  readonly #processes = new Map<number, Transmit>();
  #port: Port | undefined;
  #outbox: Flat = [];
  #onDrained: (() => void) | undefined;
  #serials = 0;

  constructor({ clock, random }: Pick<Platform, 'clock' | 'random'>, self: Identity, directory: Directory) {
    const flush = (afterTurn: boolean) => (): void => this.step({ type: 'flush', afterTurn });
    const effects: Cases<Exclude<RouterEffect, Answer | Emit<never>>> = {
      send: ({ type, route, message: { cluster, from, boot, to, body } }) => {
        const message = { cluster, from, boot, to, body: { type: body.type, packed: packFrame(body.frame) } };
        flatten({ type, route, message }, this.#outbox);
      },
      close: (order) => flatten(order, this.#outbox),
      toProcess: ({ process, frame }) => this.#processes.get(process)?.(frame),
      gather: ({ afterTurn }) => (afterTurn ? clock.soon(flush(true)) : clock.next(flush(false))),
      drained: () => {
        this.#post();
        this.#onDrained?.();
      },
    };
    const router = new Router(self, directory, random, clock.nowMs);
    this.#driver = new Driver(
      clock,
      router,
      (effect) => handle(effects, effect as never),
      () => this.#post(),
    );
  }

  step(input: RouterInput): void {
    this.#driver.step(input);
  }

  /** In place of any to the network actor's last run. */
  link(port: Port | undefined): void {
    this.#port?.close();
    this.#port = undefined;
    this.step({ type: 'networkReset' });
    this.#port = port;
    port?.on('message', (flat) => port === this.#port && unflatten(flat as Flat, this.#read));
  }

  attach(transmit: Transmit, isRemote: boolean): Attachment {
    const process = ++this.#serials;
    this.#processes.set(process, transmit);
    this.step({ type: 'attach', process, isRemote });
    return {
      transmit: (frame) => this.step({ type: 'fromProcess', process, frame }),
      detach: () => this.#processes.delete(process) && this.step({ type: 'detach', process }),
    };
  }

  /** Lets the messages under way finish, and tells every sender that no other was handled. */
  drain(done: () => void): void {
    this.#onDrained = done;
    this.step({ type: 'drain' });
  }

  readonly #read = (item: Crossing): void => {
    if (item.type === 'streamEnded') this.step(item);
    if (item.type !== 'received') return;
    const { type, route } = item;
    const { cluster, from, boot, to, body } = item.message;
    const frame = unpackFrame(body.packed);
    if (frame)
      return void this.step({ type, route, message: { cluster, from, boot, to, body: { type: body.type, frame } } });
    flatten({ type: 'close', route }, this.#outbox);
    this.step({ type: 'streamEnded', route, end: 'reset' });
  };

  #post(): void {
    const batch = this.#outbox;
    if (batch.length === 0) return;
    this.#outbox = [];
    this.#port?.postMessage(batch);
  }
}
