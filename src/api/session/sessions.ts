import type { Attachment, RouterActor } from '../../actors/messaging/router-actor.js';
import type { Clock } from '../../actors/runtime/platform.js';
import type { WorkFigure } from '../../actors/work/jobs.js';
import type { WorkEvent } from '../../actors/work/runner-actor.js';
import type { Failure } from '../../protocol/core/errors.js';
import { type Cases, handle, type Reply } from '../../protocol/core/operations.js';
import { PASSING } from '../../protocol/leases/holder.js';
import type { LeaderCall } from '../../protocol/quorum/operations.js';
import type { RunnerNotice } from '../../protocol/work/io.js';
import { SessionState } from '../../protocol/work/session.js';
import type { NodeEvent } from '../events.js';
import { FIGURES_EVERY_MS, type SessionCall, type SessionKind, type ToNode, type ToProcess } from './items.js';

/** A process that has said nothing for this long is hung, and counts as running nothing. */
const FIGURES_LAST_MS = 3 * FIGURES_EVERY_MS;
/** What a process has to stop in, beyond the time that it says its work may take to drain. */
const LEAVE_MS = 10_000;
/** Each lasts as long as a call waits for a leader. */
const MAX_RELEASE_TRIES = 10;
const FOREIGN: Failure = { code: 'INVALID_ARGUMENT', message: 'That claim belongs to another process. Use your own.' };

export interface SessionHost {
  readonly clock: Clock;
  readonly router: RouterActor;
  route(call: SessionCall, reply: Reply): void;
  /** For the log, and for those who read the node's events by HTTP. */
  emit(event: WorkEvent): void;
}

export interface SessionTerms {
  /** Begins the id of each of its claims. */
  readonly id: string;
  readonly kind: SessionKind;
  /** No proxy stands between it and the node's socket. */
  readonly isDirect: boolean;
}

/** The node's end of one connection. */
export class Session {
  readonly state: SessionState;
  drainMs = 0;
  readonly #attachment: Attachment;
  readonly #items: Cases<ToNode> = {
    frame: ({ frame }) => this.#attachment.transmit(frame),
    call: ({ serial, call }) => {
      const reply: Reply = (outcome) => {
        this.state.answered(call as LeaderCall, outcome);
        this.send({ type: 'answer', serial, outcome });
      };
      if (this.state.admits(call as LeaderCall)) this.host.route(call, reply);
      else reply({ failure: FOREIGN });
    },
    emit: ({ event }) => {
      if (event.event === 'lease') this.state.emitted(event);
      this.host.emit(event);
    },
    draining: ({ forMs }) => {
      this.drainMs = forMs;
    },
    figures: ({ figures }) => {
      this.#figures = { figures, atMs: this.host.clock.nowMs };
    },
  };
  #figures = { figures: [] as readonly WorkFigure[], atMs: 0 };

  constructor(
    private readonly host: SessionHost,
    readonly terms: SessionTerms,
    readonly send: (item: ToProcess) => void,
    private readonly onEnd: () => void,
  ) {
    this.state = new SessionState(terms.id, terms.kind === 'library' && terms.isDirect);
    this.#attachment = host.router.attach((frame) => send({ type: 'frame', frame }), true);
  }

  get figures(): readonly WorkFigure[] {
    const { figures, atMs } = this.#figures;
    return this.host.clock.nowMs - atMs < FIGURES_LAST_MS ? figures : figures.map((each) => ({ ...each, running: 0 }));
  }

  receive(item: ToNode): void {
    handle(this.#items, item);
  }

  /** `hasHungUp` only if the process's end closed first. */
  end(hasHungUp: boolean): void {
    const { calls, events } = this.state.ended(hasHungUp);
    for (const call of calls) this.#release(call, MAX_RELEASE_TRIES);
    this.#attachment.detach();
    for (const event of events) this.host.emit(event);
    this.onEnd();
  }

  #release(call: SessionCall, triesLeft: number): void {
    this.host.route(call, (outcome) => {
      if ('failure' in outcome && PASSING.includes(outcome.failure.code) && triesLeft > 1)
        this.#release(call, triesLeft - 1);
    });
  }
}

/** The processes that are connected to a node. */
export class Sessions {
  readonly #open = new Set<Session>();
  #onAllLeft: (() => void) | undefined;

  constructor(private readonly host: SessionHost) {}

  get figures(): WorkFigure[] {
    return [...this.#open].flatMap(({ figures }) => figures);
  }

  open(terms: SessionTerms, send: (item: ToProcess) => void): Session {
    const session = new Session(this.host, terms, send, () => {
      this.#open.delete(session);
      if (this.#onAllLeft && this.#libraries.length === 0) this.#onAllLeft();
    });
    this.#open.add(session);
    return session;
  }

  notify(notice: RunnerNotice): void {
    const item = { type: 'notice', notice } as const;
    for (const session of this.#open) if (session.state.hears(notice)) session.send(item);
  }

  publish(event: NodeEvent): void {
    const item = { type: 'event', event } as const;
    for (const session of this.#open) if (session.terms.kind === 'library') session.send(item);
  }

  /** Has every library hand its work over and stop. It calls back with whether there was any. */
  askToLeave(done: (wasAny: boolean) => void): void {
    const { clock } = this.host;
    if (this.#libraries.length === 0) return void done(false);
    const earlier = this.#onAllLeft;
    const finish = (): void => {
      this.#onAllLeft = undefined;
      deadline.cancel();
      earlier?.();
      done(true);
    };
    let deadline = clock.at(clock.nowMs + LEAVE_MS, () => {
      deadline = clock.at(clock.nowMs + Math.max(0, ...this.#libraries.map(({ drainMs }) => drainMs)), finish);
    });
    this.#onAllLeft = finish;
    for (const session of this.#libraries) session.send({ type: 'leaving' });
  }

  get #libraries(): Session[] {
    return [...this.#open].filter(({ terms }) => terms.kind === 'library');
  }
}
