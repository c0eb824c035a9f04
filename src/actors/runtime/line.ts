import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { transfer } from 'comlink';
import type { ForgeError } from '../../protocol/core/errors.js';
import type { Answer, Asked } from '../../protocol/core/runtime.js';
import { Channel } from './channel.js';
import { Tickets } from './tickets.js';

/** The host's line to one actor. Answers come back in order with its other reports, so a call's events precede its result. */
export class Line<Command, Report extends { readonly type: string }> {
  readonly #tickets = new Tickets();
  readonly #channel: Channel<Report | Answer, Asked<Command>>;

  constructor(onReport: (report: Exclude<Report, Answer>) => void) {
    this.#channel = new Channel((report) => {
      if (report.type === 'answer') this.#tickets.answer(report as Answer);
      else onReport(report as Exclude<Report, Answer>);
    });
  }

  /** `start` hands the far end to the actor. */
  async open(start: (port: MessagePort) => Promise<unknown>): Promise<void> {
    const { port1, port2 } = new MessageChannel();
    await start(transfer(port2, [port2]));
    this.#channel.attach(port1);
  }

  ask<Value>(command: Command): Promise<Value> {
    return this.#tickets.issue((ticket) => this.#channel.postLatest(ticket, { type: 'command', ticket, command }));
  }

  /** Fails the calls under way. Later ones wait for the next `open`. */
  drop(reason: ForgeError): void {
    this.#channel.reset();
    this.#tickets.failAll(reason);
  }
}
