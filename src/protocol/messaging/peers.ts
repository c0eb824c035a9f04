import type { Failure } from '../core/errors.js';
import type { Route, StreamEnd } from '../core/network.js';
import { backoff } from '../core/random.js';
import type { Timer } from '../core/timers.js';
import type { Listed, RouterContext } from './context.js';
import { DEAD, NO_HANDLER, refuse, UNKNOWN, unreachable } from './failures.js';
import { Forwarding } from './forwarding.js';
import { Link } from './link.js';
import { type Abort, MAX_DIALLED_LINKS, type Packet, type Request, type Respond } from './packets.js';

/** Handshakes share a thread with the heartbeats, so only this many begin at a time. A silent host holds up none for long. */
const MAX_OPENING = 32;
const OPENING_MS = 100;
/** While others wait for a stream, a busy one takes new requests for only so long. */
const TURN_MS = 1000;
const IDLE_MS = 60_000;
const CHECK_MS = 1000;
const MAX_ATTEMPTS = 4;
const RETRY_BASE_MS = 20;

interface Dialled {
  readonly member: string;
  readonly route: Route & { readonly serial: number };
  readonly link: Link;
  dialledAtMs: number;
  usedAtMs: number;
  timer?: Timer;
  /** It was ended by a member that is there, and may take the next one. */
  wasTurnedAway?: boolean;
}

/** The streams on which this node asks other members. Nothing is sent on one until the right member has said `hello`. */
export class Peers {
  /** By member, the link that takes its new requests. */
  readonly #current = new Map<string, Dialled>();
  readonly #streams = new Map<number, Dialled>();
  readonly #waiting = new Set<Dialled>();
  readonly #opening = new Set<Dialled>();
  #check: Timer | undefined;
  #serials = 0;

  constructor(private readonly context: RouterContext) {}

  ask(id: string, request: Request, respond: Respond): Abort {
    const { directory, runtime } = this.context;
    const forwarding = new Forwarding(respond);
    const attempt = (): void => {
      const member = directory.get(id);
      if (!member || member.status === 'DEAD') return void forwarding.refuse(member ? DEAD : UNKNOWN);
      const dialled = this.#linkTo(member);
      forwarding.pass(dialled.link.ask, request, () => {
        if (!dialled.wasTurnedAway || forwarding.attempts >= MAX_ATTEMPTS) return false;
        forwarding.hold(runtime.after(backoff(runtime.random, forwarding.attempts, RETRY_BASE_MS, Infinity), attempt));
        return true;
      });
    };
    attempt();
    return forwarding.abort;
  }

  receive({ serial = 0 }: Route, frame: readonly Packet[]): void {
    const dialled = this.#streams.get(serial);
    if (dialled && !dialled.link.isOpen) this.#opened(dialled);
    dialled?.link.receive(frame);
  }

  streamEnded({ serial = 0 }: Route, end: StreamEnd): void {
    const dialled = this.#streams.get(serial);
    if (dialled) this.#close(dialled, unreachable(end), ['rejected', 'closed', 'reset'].includes(end));
  }

  /** Of one member, or of all. */
  closeAll(failure: Failure, member?: string): void {
    for (const dialled of [...this.#streams.values(), ...this.#waiting])
      if ((member ?? dialled.member) === dialled.member) this.#close(dialled, failure);
  }

  review(): void {
    for (const next of this.#waiting) {
      if (this.#opening.size >= MAX_OPENING) return;
      if (this.#streams.size >= MAX_DIALLED_LINKS && !this.#closeQuietest()) return;
      this.#dial(next);
    }
  }

  #linkTo({ id, addr }: Listed): Dialled {
    const { nowMs } = this.context;
    const current = this.#current.get(id);
    const isCrowded = this.#waiting.size > 0 && this.#streams.size >= MAX_DIALLED_LINKS;
    const hasHadTurn = isCrowded && current?.link.load && nowMs - current.dialledAtMs > TURN_MS;
    if (current?.route.addr === addr && !hasHadTurn) {
      current.usedAtMs = nowMs;
      return current;
    }
    const route = { via: 'stream', addr, traffic: 'messages', serial: ++this.#serials } as const;
    const link = new Link(this.context, {
      serve: (_, respond) => refuse(respond, NO_HANDLER),
      transmit: (frame) => this.context.runtime.send(route, id, { type: 'messages', frame }),
      ended: () => this.#close(dialled, unreachable('closed'), true),
      idle: () => this.#idle(dialled),
    });
    const dialled: Dialled = { member: id, route, link, dialledAtMs: Infinity, usedAtMs: nowMs };
    link.isOpen = false;
    this.#current.set(id, dialled);
    this.#waiting.add(dialled);
    this.context.reviewSoon(this);
    if (current?.link.load === 0) this.#idle(current);
    return dialled;
  }

  #dial(dialled: Dialled): void {
    const { route, member } = dialled;
    this.#waiting.delete(dialled);
    this.#streams.set(route.serial, dialled);
    this.#opening.add(dialled);
    this.#check ??= this.context.after(CHECK_MS, () => this.#checkAll());
    dialled.dialledAtMs = this.context.nowMs;
    dialled.timer = this.context.after(OPENING_MS, () => this.#opened(dialled));
    this.context.runtime.send(route, member, { type: 'messages', frame: [{ type: 'hello' }] });
  }

  #opened(dialled: Dialled): void {
    if (!this.#opening.delete(dialled)) return;
    dialled.timer?.cancel();
    if (this.#waiting.size > 0) this.context.reviewSoon(this);
  }

  /** Only a write shows that a host has vanished, and a link that waits for `hello` or for its window makes none. */
  #checkAll(): void {
    for (const dialled of this.#streams.values()) {
      const { link, route, member, usedAtMs } = dialled;
      if (link.load === 0 && this.context.nowMs - usedAtMs >= IDLE_MS) this.#close(dialled);
      else if (!link.isFlushed) this.context.runtime.send(route, member, { type: 'messages', frame: [] });
    }
    this.#check = this.#streams.size > 0 ? this.context.after(CHECK_MS, () => this.#checkAll()) : undefined;
  }

  #idle(dialled: Dialled): void {
    if (!dialled.link.isOpen || this.#current.get(dialled.member) !== dialled) this.#close(dialled);
    else if (this.#waiting.size > 0) this.context.reviewSoon(this);
  }

  #closeQuietest(): boolean {
    let quietest: Dialled | undefined;
    for (const dialled of this.#streams.values())
      if (dialled.link.load === 0 && dialled.usedAtMs < (quietest?.usedAtMs ?? Infinity)) quietest = dialled;
    if (quietest) this.#close(quietest);
    return quietest !== undefined;
  }

  #close(dialled: Dialled, failure = unreachable('closed'), wasTurnedAway = false): void {
    const { member, route, link, timer } = dialled;
    if (this.#current.get(member) === dialled) this.#current.delete(member);
    // Even if it has ended: a frame that was on its way to the network has dialled it again.
    if (this.#streams.delete(route.serial)) this.context.runtime.perform({ type: 'close', route });
    this.#waiting.delete(dialled);
    this.#opening.delete(dialled);
    timer?.cancel();
    dialled.wasTurnedAway = wasTurnedAway;
    link.close(failure);
    if (this.#waiting.size > 0) this.context.reviewSoon(this);
  }
}
