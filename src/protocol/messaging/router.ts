import { hasTags } from '../core/limits.js';
import type { Received, Route, StreamEnd } from '../core/network.js';
import { type Cases, handle } from '../core/operations.js';
import type { Random } from '../core/random.js';
import { type CommonEffect, type Identity, type Machine, Runtime, type Tick } from '../core/runtime.js';
import type { Timer } from '../core/timers.js';
import { SYNC_MS } from '../membership/view/feed.js';
import { Callers } from './callers.js';
import type { Close, Directory, MessagesBody, RouterContext, ToProcess } from './context.js';
import { DEAD, refuse, STOPPED, STOPPING, unreachable } from './failures.js';
import { Forwarding, fanOut, waitIn } from './forwarding.js';
import type { Link } from './link.js';
import { type Ask, DRAIN_MS, PARTING_MS, type Packet, type Request, type Reviewable } from './packets.js';
import { Peers } from './peers.js';
import { Processes } from './processes.js';
import { Quota } from './quota.js';
import { Slice } from './slice.js';

const MAX_REQUESTS = 100_000;
const MAX_MIB = 256;

export type RouterInput =
  | Received<MessagesBody>
  | { readonly type: 'streamEnded'; readonly route: Route; readonly end: StreamEnd }
  /** The network actor is gone, and its streams with it. */
  | { readonly type: 'networkReset' }
  /** It has fallen silent or crashed. One that left has closed its streams in good order. */
  | { readonly type: 'memberDied'; readonly id: string }
  /** The view is as whole as it will get. */
  | { readonly type: 'joined' }
  | { readonly type: 'attach'; readonly process: number; readonly isRemote: boolean }
  | { readonly type: 'fromProcess'; readonly process: number; readonly frame: readonly Packet[] }
  | { readonly type: 'detach'; readonly process: number }
  | { readonly type: 'flush'; readonly afterTurn: boolean }
  | { readonly type: 'drain' };

/** Answer `gather` with `flush`, after a turn of the event loop or within this one. */
type OwnEffect =
  Close | ToProcess | { readonly type: 'gather'; readonly afterTurn: boolean } | { readonly type: 'drained' };
export type RouterEffect = OwnEffect | CommonEffect<MessagesBody, never>;

/** A stop lets in fewer requests, then none, and then says `bye`. */
type Phase = 'running' | 'draining' | 'closing' | 'parting' | 'stopped';

/** One node's part in messaging. It carries requests between its own processes and other members, and reads no body. */
export class Router implements Machine<RouterInput, RouterEffect>, RouterContext {
  readonly runtime: Runtime<MessagesBody, never, OwnEffect>;
  readonly #quota = new Quota(MAX_REQUESTS, MAX_MIB, 'A node');
  readonly #peers = new Peers(this);
  readonly #processes: Processes = new Processes(
    this,
    (request, respond) => {
      const isKnown = this.#hasJoined || this.directory.get(request.member ?? '');
      return this.#quota.ask(isKnown ? this.#route : this.#routeOnceJoined, request, respond);
    },
    // In a drain, a handler that is finishing may have requests of its own. All others wait for the next daemon.
    ({ isAsking }) => this.#phase !== 'running' && !(this.#phase === 'draining' && isAsking),
  );
  readonly #callers = new Callers(this, (member, request, respond) =>
    this.#phase === 'running'
      ? this.#quota.ask(this.#processes.ask, passedOn(request, member), respond)
      : refuse(respond, STOPPING),
  );
  readonly #stale = new Set<Reviewable>();
  readonly #slice = new Slice();
  readonly #untilJoined = new Set<() => void>();
  readonly #inputs: Cases<RouterInput | Tick> = {
    tick: () => undefined,
    received: (received) => {
      const { route, message } = received;
      if (route.connection === undefined) this.#peers.receive(route, message.body.frame);
      else this.#callers.receive(received);
    },
    streamEnded: ({ route, end }) =>
      route.connection === undefined ? this.#peers.streamEnded(route, end) : this.#callers.close(route),
    networkReset: () => {
      this.#peers.closeAll(unreachable('reset'));
      this.#callers.closeAll();
    },
    memberDied: ({ id }) => {
      this.#peers.closeAll(DEAD, id);
      this.#callers.closeAll(id);
    },
    joined: () => this.#joined(),
    attach: ({ process, isRemote }) => {
      const link = this.#processes.attach(process, isRemote);
      if (this.#phase === 'parting' || this.#phase === 'stopped') link.sayBye(STOPPED);
    },
    fromProcess: ({ process, frame }) => this.#processes.receive(process, frame),
    detach: ({ process }) => this.#processes.detach(process),
    flush: ({ afterTurn }) => {
      if (afterTurn) this.#slice.turned(this.nowMs);
      for (const part of this.#stale) if (this.#stale.delete(part)) part.review();
      this.#isGathering = false;
    },
    drain: () => {
      this.#callers.isClosed = true;
      // Two waits: a request that is let in at the end of the first still gets a whole DRAIN_MS.
      this.#enter('draining', DRAIN_MS, () => this.#enter('closing', DRAIN_MS, () => this.#part()));
    },
  };
  readonly #startedAtMs: number;
  #phase: Phase = 'running';
  #deadline: Timer | undefined;
  #hasJoined = false;
  #isGathering = false;

  constructor(
    self: Identity,
    readonly directory: Directory,
    random: Random,
    nowMs: number,
  ) {
    this.runtime = new Runtime(self, random, nowMs);
    this.#startedAtMs = nowMs;
  }

  get nowMs(): number {
    return this.runtime.nowMs;
  }

  get wakeAtMs(): number {
    return this.#phase === 'stopped' ? Infinity : this.runtime.timers.nextMs;
  }

  step(input: RouterInput | Tick, nowMs: number): RouterEffect[] {
    this.runtime.nowMs = nowMs;
    this.runtime.timers.runDue(nowMs);
    handle(this.#inputs, input);
    if (this.#phase !== 'running') this.#reviewStop();
    return this.runtime.takeEffects();
  }

  after(delayMs: number, action: () => void): Timer {
    return this.runtime.after(delayMs, action);
  }

  reviewSoon(part: Reviewable): void {
    this.#stale.add(part);
    if (!this.#isGathering) this.runtime.perform({ type: 'gather', afterTurn: this.#slice.isOver(this.nowMs) });
    this.#isGathering = true;
  }

  get #links(): Link[] {
    return [...this.#callers.links, ...this.#processes.links];
  }

  readonly #route: Ask = (request, respond) => {
    const { member = '', isBroadcast, tags = {} } = request;
    const onward = passedOn(request);
    if (!isBroadcast) return this.#askerOf(member)(onward, respond);
    const live = [...this.directory.values()].filter((each) => each.status !== 'DEAD' && hasTags(each.tags, tags));
    return fanOut(live.map(({ id }) => ({ member: id, ask: this.#askerOf(id) })))(onward, respond);
  };

  /** Without this wait, a broadcast straight after a restart would reach only this member, and name nobody as missing. */
  readonly #routeOnceJoined: Ask = (request, respond) => {
    const forwarding = new Forwarding(respond);
    if (this.#untilJoined.size === 0) this.after(this.#startedAtMs + SYNC_MS - this.nowMs, () => this.#joined());
    forwarding.hold(waitIn(this.#untilJoined, () => forwarding.pass(this.#route, request)));
    return forwarding.abort;
  };

  #askerOf(member: string): Ask {
    return member === this.runtime.self.id
      ? (request, respond) => this.#processes.ask(passedOn(request, member), respond)
      : (request, respond) => this.#peers.ask(member, request, respond);
  }

  #joined(): void {
    this.#hasJoined = true;
    for (const route of this.#untilJoined) route();
  }

  #enter(phase: Phase, limitMs: number, onLimit: () => void): void {
    this.#phase = phase;
    this.#deadline?.cancel();
    this.#deadline = this.after(limitMs, onLimit);
  }

  #reviewStop(): void {
    const isDraining = this.#phase === 'draining' || this.#phase === 'closing';
    if (isDraining && this.#quota.size === 0 && this.#links.every(({ isFlushed }) => isFlushed)) this.#part();
    if (this.#phase === 'parting' && this.#links.length === 0) this.#finish();
  }

  #part(): void {
    this.#enter('parting', PARTING_MS, () => this.#finish());
    for (const link of this.#links) link.sayBye(STOPPED);
    this.#peers.closeAll(STOPPED);
  }

  #finish(): void {
    this.#phase = 'stopped';
    this.#deadline?.cancel();
    this.runtime.perform({ type: 'drained' });
  }
}

function passedOn({ topic, body, isBroadcast, key, shard }: Request, from?: string): Request {
  return { topic, body, member: from, isBroadcast, key, shard };
}
