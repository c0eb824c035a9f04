import { ForgeError } from '../../protocol/core/errors.js';
import type { Answer } from '../../protocol/core/runtime.js';
import { deadlineAfter } from './deadline.js';

const MAX_OPEN_COMMANDS = 10_000;
const COMMAND_DEADLINE_MS = 20_000;

interface Open {
  resolve(value: unknown): void;
  reject(error: ForgeError): void;
  readonly deadline: NodeJS.Timeout;
}

/** Commands that are waiting for an actor's answer. */
export class Tickets {
  readonly #open = new Map<number, Open>();
  #issued = 0;

  issue<Value>(post: (ticket: number) => void): Promise<Value> {
    return new Promise((resolve, reject) => {
      if (this.#open.size >= MAX_OPEN_COMMANDS) {
        throw new ForgeError('LIMIT_EXCEEDED', `${MAX_OPEN_COMMANDS} calls are under way. Wait for some to end.`);
      }
      const ticket = ++this.#issued;
      const failure = {
        code: 'TIMEOUT',
        message: 'The node did not answer, so the outcome is unknown. Check, then try again.',
      } as const;
      const deadline = deadlineAfter(COMMAND_DEADLINE_MS, () => this.answer({ ticket, outcome: { failure } }));
      this.#open.set(ticket, { resolve, reject, deadline });
      post(ticket);
    });
  }

  answer({ ticket, outcome }: Omit<Answer, 'type'>): void {
    const open = this.#open.get(ticket);
    this.#open.delete(ticket);
    clearTimeout(open?.deadline);
    if ('failure' in outcome) open?.reject(ForgeError.from(outcome.failure));
    else open?.resolve(outcome.value);
  }

  failAll(failure: ForgeError): void {
    for (const ticket of this.#open.keys()) this.answer({ ticket, outcome: { failure } });
  }
}
