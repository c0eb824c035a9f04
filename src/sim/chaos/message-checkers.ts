import type { Answer } from '../../protocol/messaging/packets.js';
import type { SimInvocation } from '../messages.js';
import { Violation } from './faults.js';
import type { WorkCheckers } from './work-checkers.js';

// These judge from what handlers are given and what callers are told. They share no logic with the protocol.

/** One request or broadcast. Its body begins with its number. */
export interface Tracked {
  readonly body: string;
  /** The member of each process that has handled it. */
  readonly handledBy: Map<object, string>;
  readonly isBroadcast: boolean;
  /** Members that were said not to have run it, or the empty id for all. */
  readonly ruledOut: Set<string>;
  /** Its handler returned when the shard was no longer its process's. */
  hasOutlastedLease?: boolean;
}

const numberOf = (body: string): number => Number.parseInt(body, 10);

/** Watches every message. A handler answers with the body that it was given. */
export class MessageCheckers {
  readonly #all: Tracked[] = [];

  constructor(private readonly work: WorkCheckers) {}

  track(bytes: number, isBroadcast: boolean): Tracked {
    const body = `${this.#all.length}`.padEnd(bytes, ` ${this.#all.length}`);
    const tracked = { body, handledBy: new Map(), isBroadcast, ruledOut: new Set<string>() };
    this.#all.push(tracked);
    return tracked;
  }

  handled({ delivery: { request }, run }: SimInvocation, process: object, member: string, group: string): void {
    const number = numberOf(request.body);
    const { handledBy, isBroadcast, ruledOut } = this.#all[number] as Tracked;
    if (isBroadcast ? handledBy.has(process) : handledBy.size > 0)
      throw new Violation('no message is handled twice', `${member} handled ${number} again`);
    if (ruledOut.has('') || ruledOut.has(member))
      throw new Violation('what is said not to have run never runs', `${member} then handled ${number}`);
    if (request.shard !== undefined && (!run || this.work.validRun(group, request.shard)?.view !== run))
      throw new Violation('only the valid owner handles a shard’s request', `${member} handled ${number}`);
    handledBy.set(process, member);
  }

  returned({ delivery: { request }, run }: SimInvocation, group: string): void {
    const hasOutlastedLease = request.shard !== undefined && this.work.validRun(group, request.shard)?.view !== run;
    Object.assign(this.#all[numberOf(request.body)] as Tracked, { hasOutlastedLease });
  }

  answered({ body, handledBy, ruledOut, hasOutlastedLease }: Tracked, answers: readonly Answer[]): void {
    for (const answer of answers) {
      const { member = '' } = answer;
      if (answer.body && answer.body !== body)
        throw new Violation('an answer is that of its own request', `${numberOf(body)} got another's`);
      if (answer.body && hasOutlastedLease)
        throw new Violation('only the valid owner answers a shard’s request', `${numberOf(body)} was answered late`);
      const ofMember = answers.filter((each) => (each.member ?? '') === member || member === '');
      if (ofMember.some(({ failure }) => failure?.mayHaveRun !== false)) continue;
      if ([...handledBy.values()].some((id) => member === '' || id === member))
        throw new Violation(
          'what is said not to have run never runs',
          `${numberOf(body)} had: ${answer.failure?.code}`,
        );
      ruledOut.add(member);
    }
  }
}
