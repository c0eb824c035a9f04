import { datagramTo, probeStreamTo, type Route, STREAM_DEADLINE_MS } from '../core/network.js';
import { drawId } from '../core/random.js';
import type { Timer } from '../core/timers.js';
import type { Context } from '../membership/view/context.js';
import type { Peer } from '../membership/view/record.js';
import type { Query, QueryReply, Question, Statement } from './messages.js';
import type { QueryHandler } from './query-handler.js';

const DEADLINE_MS = { keys: 1500, observation: 1500, checkup: STREAM_DEADLINE_MS + 2000 };
const SECOND_TRY_MS = 300;
const GO_BETWEENS = 2;
/** Members that one canvass is waiting for at a time. */
const WINDOW = 128;
const MAX_OPEN = 4096;

type StatementTo<Asked extends Question> = Extract<Statement, { type: Asked['type'] }>;

/** Puts a question to other members, around a cut link if need be. */
export class QueryClient {
  readonly #context: Context;
  readonly #queryHandler: QueryHandler;
  readonly #open = new Map<number, (statement: Statement | undefined) => void>();

  constructor(context: Context, queryHandler: QueryHandler) {
    this.#context = context;
    this.#queryHandler = queryHandler;
  }

  /** Those that did not answer in time are missing from the result. */
  askAll<Asked extends Question>(
    members: readonly Peer[],
    question: Asked,
    done: (statements: Map<string, StatementTo<Asked>>) => void,
  ): void {
    const statements = new Map<string, StatementTo<Asked>>();
    const waiting = members.toReversed();
    let unsettled = members.length;
    const askNext = (): void => {
      const member = waiting.pop();
      if (!member) return;
      this.#ask(member, question, (statement) => {
        if (statement?.type === question.type) statements.set(member.id, statement as StatementTo<Asked>);
        if (--unsettled === 0) done(statements);
        else askNext();
      });
    };
    if (unsettled === 0) done(statements);
    for (let opened = 0; opened < WINDOW; opened++) askNext();
  }

  onQuery({ nonce, of, question }: Query, from: string, route: Route): void {
    const { runtime, table } = this.#context;
    const reply = (statement: Statement | undefined): void =>
      statement && runtime.send(route, from, { type: 'queryReply', nonce, statement });
    const addr = table.get(of)?.addr;
    // A checkup does not fit in a datagram.
    if (route.via === 'datagram' && question.type === 'checkup') return;
    if (of === runtime.self.id) this.#queryHandler.answer(question, reply);
    else if (addr && this.#open.size < MAX_OPEN)
      runtime.send(probeStreamTo(addr), of, { type: 'query', nonce: this.#expect(question, reply), of, question });
  }

  onReply({ nonce, statement }: QueryReply): void {
    this.#open.get(nonce)?.(statement);
  }

  #ask({ id, addr }: Peer, question: Question, settle: (statement: Statement | undefined) => void): void {
    const { runtime, table } = this.#context;
    const nonce = this.#expect(question, settle);
    const query: Query = { type: 'query', nonce, of: id, question };
    if (id === runtime.self.id) {
      this.#queryHandler.answer(question, (statement) => this.onReply({ type: 'queryReply', nonce, statement }));
      return;
    }
    if (question.type !== 'checkup') runtime.send(datagramTo(addr), id, query);
    // The trials of a checkup must overlap in time, so it takes every way at once.
    runtime.afterAbout(question.type === 'checkup' ? 0 : SECOND_TRY_MS, () => {
      if (!this.#open.has(nonce)) return;
      for (const via of [{ id, addr }, ...table.sampleAlive(runtime.random, GO_BETWEENS, id)])
        runtime.send(probeStreamTo(via.addr), via.id, query);
    });
  }

  #expect(question: Question, settle: (statement: Statement | undefined) => void): number {
    const { runtime } = this.#context;
    const nonce = drawId(runtime.random);
    const close = (statement?: Statement): void => {
      deadline.cancel();
      this.#open.delete(nonce);
      settle(statement);
    };
    const deadline: Timer = runtime.after(DEADLINE_MS[question.type], close);
    this.#open.set(nonce, close);
    return nonce;
  }
}
