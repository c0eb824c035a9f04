import type { Outcome } from '../protocol/core/errors.js';
import type { Answer } from '../protocol/core/runtime.js';

/** Where the answer to a command will be, once it has come. */
export interface Call {
  outcome?: Outcome;
  onAnswer?(outcome: Outcome): void;
}

export class Calls {
  readonly #open = new Map<number, Call>();
  #tickets = 0;

  open(post: (ticket: number) => void, onAnswer?: Call['onAnswer']): Call {
    const call: Call = { onAnswer };
    this.#open.set(++this.#tickets, call);
    post(this.#tickets);
    return call;
  }

  answer({ ticket, outcome }: Answer): void {
    const call = this.#open.get(ticket);
    if (!call) throw new Error(`Command ${ticket} was answered twice`);
    this.#open.delete(ticket);
    call.outcome = outcome;
    call.onAnswer?.(outcome);
  }
}
