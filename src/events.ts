import { EventEmitter } from 'node:events';
import type { Log } from './log.js';
import { type ForgeError, messageOf } from './protocol/errors.js';
import type { MembershipEvent } from './protocol/membership/io.js';
import type { QuorumEvent } from './protocol/quorum/io.js';
import type { Warning } from './protocol/runtime.js';

export type NodeEvent = MembershipEvent | QuorumEvent | Warning;

export type NodeEventMap = { [Event in NodeEvent as Event['event']]: [event: Event] } & {
  /** Each of the other events but `stopped`, in order. */
  event: [event: NodeEvent];
  /** With an error if the node had to stop. */
  stopped: [error?: ForgeError];
};

/** Logs a node's events and hands them to its listeners, none of which can harm the node or starve another. */
export class NodeEmitter extends EventEmitter<NodeEventMap> {
  protected readonly log: Log;
  #held: (() => void)[] | undefined = [];

  constructor(log: Log) {
    super();
    this.log = log;
    this.setMaxListeners(0);
  }

  /** Events wait for this, so that a listener added straight after `await startNode()` misses none. */
  protected releaseEvents(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const deliver of held) deliver();
  }

  protected publish(event: NodeEvent): void {
    this.#whenReleased(() => {
      this.log.write(event.event === 'warning' ? 'warn' : 'info', event);
      this.#tell(event.event, event);
      this.#tell('event', event);
    });
  }

  protected publishStopped(error: ForgeError | undefined): void {
    this.#whenReleased(() => {
      this.log.write(error ? 'error' : 'info', { event: 'stopped', code: error?.code, message: error?.message });
      this.#tell('stopped', error);
    });
  }

  #whenReleased(deliver: () => void): void {
    if (this.#held) this.#held.push(deliver);
    else deliver();
  }

  #tell(name: keyof NodeEventMap, payload: unknown): void {
    for (const listener of this.rawListeners(name) as ((payload: unknown) => unknown)[]) {
      (async () => listener.call(this, payload))().catch((error) => {
        const message = `A listener for "${name}" threw: ${messageOf(error)}. Catch the error in the listener.`;
        this.log.write('warn', { event: 'warning', code: 'LISTENER_THREW', message });
        process.emitWarning(message, { code: 'LISTENER_THREW' });
      });
    }
  }
}
