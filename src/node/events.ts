import { EventEmitter } from 'node:events';
import { ForgeError, messageOf } from '../protocol/core/errors.js';
import type { Warning } from '../protocol/core/runtime.js';
import type { MembershipEvent } from '../protocol/membership/io.js';
import type { QuorumEvent } from '../protocol/quorum/io.js';
import type { Log } from './log.js';

export type NodeEvent = MembershipEvent | QuorumEvent | Warning;

export type NodeEventMap = { [Event in NodeEvent as Event['event']]: [event: Event] } & {
  /** Each of the other events but `stopped`, in order. */
  event: [event: NodeEvent];
  /** With an error if the node had to stop. */
  stopped: [error?: ForgeError];
};

/** Logs a node's events and hands them to its listeners, none of which can harm the node or starve another. */
export abstract class NodeEmitter extends EventEmitter<NodeEventMap> {
  protected readonly log: Log;
  #held: (() => void)[] | undefined = [];

  constructor(log: Log) {
    super();
    this.log = log;
    this.setMaxListeners(0);
  }

  /** @internal Why the node is stopping, once it is. */
  abstract get stopReason(): ForgeError | undefined;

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

  /** Events go on while the node stops, and a listener cannot know that its call comes too late. */
  #isDueToStop(error: unknown): boolean {
    const reason = this.stopReason;
    return reason !== undefined && error instanceof ForgeError && ['STOPPED', reason.code].includes(error.code);
  }

  #tell(name: keyof NodeEventMap, payload: unknown): void {
    for (const listener of this.rawListeners(name) as ((payload: unknown) => unknown)[]) {
      (async () => listener.call(this, payload))().catch((error) => {
        if (name !== 'stopped' && this.#isDueToStop(error)) return;
        const message = `A listener for "${name}" threw: ${messageOf(error)}. Catch the error in the listener.`;
        this.log.write('warn', { event: 'warning', code: 'LISTENER_THREW', message });
        process.emitWarning(message, { code: 'LISTENER_THREW' });
      });
    }
  }
}
