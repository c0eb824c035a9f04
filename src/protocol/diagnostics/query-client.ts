import { datagramTo, type Inbound, STREAM_DEADLINE_MS, streamTo } from '../core/network.js';
import type { Cases } from '../core/operations.js';
import { PendingRequests } from '../core/pending-requests.js';
import type { Timer } from '../core/timers.js';
import type { Peer } from '../membership/view/record.js';
import type { DiagnosticsBody, DiagnosticsContext, Query, Question, Statement } from './messages.js';
import type { QueryHandler } from './query-handler.js';

const DEADLINE_MS = { keys: 1500, observation: 1500, checkup: STREAM_DEADLINE_MS + 2000 };
const SECOND_TRY_MS = 300;
const RELAYS = 2;
/** Members that one query is waiting for at a time. */
const WINDOW = 128;
/** However many are silent, all have been asked by then. */
const ASK_ALL_WITHIN_MS = 6000;
/** Each takes a stream, so one query tries no more members that way. */
const MAX_STREAM_TRIES = 128;
const MAX_RELAYED = 4096;

type StatementTo<Asked extends Question> = Extract<Statement, { type: Asked['type'] }>;

/** Puts a question to other members, around a cut link if need be. */
export class QueryClient {
  readonly readers: Cases<DiagnosticsBody, Inbound> = {
    query: (query, source) => this.#onQuery(query, source),
    queryReply: ({ nonce, statement }) => this.#pending.take(nonce)?.(statement),
  };
  readonly #pending: PendingRequests<(statement?: Statement) => void>;

  constructor(
    private readonly context: DiagnosticsContext,
    private readonly queryHandler: QueryHandler,
  ) {
    this.#pending = new PendingRequests(context.runtime);
  }

  /** Those that did not answer in time are missing from the result. */
  askAll<Asked extends Question>(
    members: readonly Peer[],
    question: Asked,
    done: (statements: Map<string, StatementTo<Asked>>) => void,
  ): void {
    const statements = new Map<string, StatementTo<Asked>>();
    const waiting = members.toReversed();
    const stallMs = Math.min(SECOND_TRY_MS, (ASK_ALL_WITHIN_MS * WINDOW) / members.length);
    let unsettled = members.length;
    let streamTries = 0;
    let stall: Timer | undefined;
    let latestWindow = 0;
    const mayTryStream = (): boolean => streamTries++ < MAX_STREAM_TRIES;
    const askNext = (window: number): void => {
      const member = window === latestWindow && waiting.pop();
      if (!member) return;
      stall?.cancel();
      if (waiting.length > 0) stall = this.context.runtime.after(stallMs, openWindow);
      this.#ask(member, question, mayTryStream, (statement) => {
        if (statement?.type === question.type) statements.set(member.id, statement as StatementTo<Asked>);
        if (--unsettled === 0) done(statements);
        else askNext(window);
      });
    };
    // Answers set the pace. Once a window holds only silent members, a new one takes its place.
    const openWindow = (): void => {
      latestWindow++;
      for (let opened = 0; opened < WINDOW; opened++) askNext(latestWindow);
    };
    if (unsettled === 0) done(statements);
    openWindow();
  }

  #onQuery({ nonce, of, question }: Query, { from, route }: Inbound): void {
    const { runtime, table } = this.context;
    const reply = (statement?: Statement): void =>
      statement && runtime.send(route, from, { type: 'queryReply', nonce, statement });
    const addr = table.get(of)?.addr;
    // A checkup does not fit in a datagram.
    if (route.via === 'datagram' && question.type === 'checkup') return;
    if (of === runtime.self.id) this.queryHandler.answer(question, reply);
    else if (addr && this.#pending.size < MAX_RELAYED)
      runtime.send(streamTo(addr, 'watch'), of, { type: 'query', nonce: this.#expect(question, reply), of, question });
  }

  #ask(
    { id, addr }: Peer,
    question: Question,
    mayTryStream: () => boolean,
    settle: (statement?: Statement) => void,
  ): void {
    const { runtime, table } = this.context;
    const nonce = this.#expect(question, settle);
    const query: Query = { type: 'query', nonce, of: id, question };
    if (id === runtime.self.id) {
      this.queryHandler.answer(question, (statement) => this.#pending.take(nonce)?.(statement));
      return;
    }
    if (question.type !== 'checkup') runtime.send(datagramTo(addr), id, query);
    // The link checks of a checkup must overlap in time, so it takes every way at once.
    this.#pending.retryAfter(nonce, question.type === 'checkup' ? 0 : SECOND_TRY_MS, () => {
      if (!mayTryStream()) return runtime.send(datagramTo(addr), id, query);
      for (const via of [{ id, addr }, ...table.sampleAlive(runtime.random, RELAYS, id)])
        runtime.send(streamTo(via.addr, 'watch'), via.id, query);
    });
  }

  #expect(question: Question, settle: (statement?: Statement) => void): number {
    return this.#pending.open(settle, DEADLINE_MS[question.type], settle);
  }
}
