import { PendingRequests } from '../core/pending-requests.js';
import { type QuorumContext, sendTo } from './io.js';
import type { HelloReply } from './messages.js';

/** A reply may wait for a slow disk. */
const TIMEOUT_MS = 10_000;

/** Asks other members about their stores. Callers ask again and again, so a hello that is lost is not repeated. */
export class HelloClient {
  readonly #pending: PendingRequests<(reply: HelloReply) => void>;

  constructor(private readonly context: QuorumContext) {
    this.#pending = new PendingRequests(context.runtime);
  }

  ask(id: string, needsStore: boolean, onReply: (reply: HelloReply) => void): void {
    if (id === this.context.runtime.self.id) return;
    sendTo(this.context, id, { type: 'hello', nonce: this.#pending.open(onReply, TIMEOUT_MS), needsStore });
  }

  onReply(reply: HelloReply): void {
    this.#pending.take(reply.nonce)?.(reply);
  }
}
