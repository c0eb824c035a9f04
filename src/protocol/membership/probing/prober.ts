import { parseAddress } from '../../core/address.js';
import { datagramTo, type Inbound, type Route, type TrafficClass } from '../../core/network.js';
import { PendingRequests } from '../../core/pending-requests.js';
import { backoff } from '../../core/random.js';
import type { Cancellable, Timer } from '../../core/timers.js';
import type { Context } from '../view/context.js';
import type { Ack, Ping, PingReq } from '../view/messages.js';
import type { Peer } from '../view/record.js';
import type { LocalHealth } from './local-health.js';

/** One boot instance of a member. An answer from any other does not count. */
export interface Target extends Peer {
  readonly boot: number;
}

export type Path = Route['via'] | 'indirect';

export interface Echo {
  readonly path: Path;
  readonly roundTripMs: number;
  readonly uptimeMs: number;
  /** The stream that it came by ends at a proxy, and not in the member's own kernel. */
  readonly isProxied: boolean;
  readonly challenge: number | undefined;
  readonly hash: number | undefined;
}

type OnEcho = (echo: Echo) => void;

export interface ProbeListener {
  /** Called once, and ends the probe. */
  answered(echo: Echo): void;
  /** Called once, when every path has been tried a first time. */
  late?(): void;
  /** Called once, when every path has had its chance. The probe goes on, ever slower, until cancelled. */
  unanswered(): void;
  /** Called for every answer, late ones too. */
  echoed?(echo: Echo): void;
}

interface Pending {
  readonly target: Target | undefined;
  readonly path: Path;
  readonly sentAtMs: number;
  readonly onAck: (echo: Echo, ack: Ack) => void;
}

/** A lost packet is the usual cause, so the first retry troubles nobody else. */
const DIRECT_ATTEMPTS = 2;
const ATTEMPTS_UNTIL_LATE = 3;
const ATTEMPTS_UNTIL_UNANSWERED = 6;
const QUICK_ATTEMPTS = 12;
const HELPERS = 3;
const MIN_RETRY_MS = 80;
/** While several probes are late at once. The first bounds how long a mass failure goes unreported. */
const MAX_SLOWDOWN = 3;
const MAX_CONGESTED_SLOWDOWN = 6;
const NONCE_LIFETIME_MS = 10_000;

/** SWIM's ping and ping-req. Only the echo of a fresh nonce counts, so a replayed answer proves nothing. */
export class Prober {
  readonly #pending: PendingRequests<Pending>;
  /** Each open probe, as the function that starts it over. */
  readonly #restarts = new Set<() => void>();
  readonly #escalated = new Set<() => void>();
  #controlledAtMs = -Infinity;
  #controls = 0;

  constructor(
    private readonly context: Context,
    private readonly health: LocalHealth,
    private readonly startedAtMs: number,
  ) {
    this.#pending = new PendingRequests(context.runtime);
  }

  get uptimeMs(): number {
    return Math.floor(this.context.runtime.nowMs - this.startedAtMs);
  }

  ping(target: Target, via: Route['via'], onAck: OnEcho, traffic: TrafficClass = 'watch', padding?: string): void {
    const nonce = this.#expect(target, via, onAck);
    this.context.runtime.send({ via, addr: target.addr, traffic }, target.id, { type: 'ping', nonce, padding });
  }

  /** Pings until answered: directly, then also through other members and over a stream. */
  probe(target: Target, listener: ProbeListener, toEcho?: number): Cancellable {
    const { runtime, contacts, settings, table } = this.context;
    const { heartbeatIntervalMs } = settings.detector;
    const aloneMs = Math.max(Math.min(MIN_RETRY_MS, heartbeatIntervalMs / 4), 2 * contacts.roundTripMs(target.id));
    let timer: Timer | undefined;
    let attempts = 0;
    const startMs = runtime.nowMs;

    const cancel = (): boolean => {
      timer?.cancel();
      this.#escalated.delete(restart);
      return this.#restarts.delete(restart);
    };
    const onAck = (echo: Echo): void => {
      this.#noteLag(target.id, echo);
      listener.echoed?.(echo);
      if (!cancel()) return;
      this.health.probeAnswered(attempts >= ATTEMPTS_UNTIL_LATE);
      listener.answered(echo);
    };
    const attempt = (count: number): void => {
      attempts = count;
      if (count >= DIRECT_ATTEMPTS) this.#escalated.add(restart);
      // Several probes that are late at once are a sign of overload too, and come before any late answer.
      const maxSlowdown = this.health.isCongestedSince(startMs) ? MAX_CONGESTED_SLOWDOWN : MAX_SLOWDOWN;
      // A node that shares its heartbeats may have no other probe, so the controls count as well.
      const isAlone = count > ATTEMPTS_UNTIL_LATE && !this.health.wasAnsweredSince(startMs);
      const late = this.#escalated.size + (isAlone ? this.#controls : 0);
      const crowdedMs = aloneMs * Math.min(maxSlowdown, Math.max(1, late));
      const lagMs = this.health.lagMsBeside(target.id);
      const retryMs = Math.max(crowdedMs, Math.min(heartbeatIntervalMs, 2 * lagMs));
      const slowMs =
        count < QUICK_ATTEMPTS ? 0 : backoff(runtime.random, count - QUICK_ATTEMPTS, retryMs, heartbeatIntervalMs);
      timer = runtime.afterAbout(retryMs + slowMs, () => attempt(count + 1));
      if (count === ATTEMPTS_UNTIL_LATE) {
        this.#pingControls(target, startMs);
        listener.late?.();
      }
      if (count === ATTEMPTS_UNTIL_UNANSWERED) listener.unanswered();
      if (!this.#restarts.has(restart)) return;
      const nonce = this.#expect(target, 'datagram', onAck);
      runtime.send(datagramTo(target.addr), target.id, {
        type: 'ping',
        nonce,
        echo: toEcho,
        hash: toEcho && table.digest,
      });
      if (count >= DIRECT_ATTEMPTS) this.#pingThroughOthers(target, onAck);
      if (count % ATTEMPTS_UNTIL_UNANSWERED === DIRECT_ATTEMPTS) this.ping(target, 'stream', onAck);
    };
    const restart = (): void => {
      timer?.cancel();
      this.#escalated.delete(restart);
      attempt(0);
    };

    this.#restarts.add(restart);
    restart();
    return { cancel };
  }

  onPing({ nonce }: Ping, { from, route }: Inbound, challenge: number | undefined): void {
    const { runtime, table } = this.context;
    const { boot } = runtime.self;
    const hash = challenge && table.digest;
    const seenPort = route.via === 'stream' ? parseAddress(route.addr)?.port : undefined;
    runtime.send(route, from, { type: 'ack', nonce, boot, uptimeMs: this.uptimeMs, seenPort, challenge, hash });
  }

  onPingReq({ nonce, id, addr }: PingReq, { from, route }: Inbound): void {
    const { runtime } = this.context;
    const ownNonce = this.#expect(undefined, 'datagram', (_, ack) => runtime.send(route, from, { ...ack, nonce }));
    runtime.send(datagramTo(addr), id, { type: 'ping', nonce: ownNonce });
  }

  onAck(ack: Ack, { localPort }: Route): void {
    const pending = this.#pending.get(ack.nonce);
    if (!pending || (pending.target && pending.target.boot !== ack.boot)) return;
    this.#pending.take(ack.nonce);
    const roundTripMs = this.context.runtime.nowMs - pending.sentAtMs;
    const { uptimeMs, seenPort = localPort, challenge, hash } = ack;
    this.health.answered(roundTripMs < MIN_RETRY_MS);
    pending.onAck(
      { path: pending.path, roundTripMs, uptimeMs, isProxied: seenPort !== localPort, challenge, hash },
      ack,
    );
  }

  /** After this node's own stall: answers that waited in its queue would measure the stall, not the peer. */
  startAfresh(): void {
    for (const nonce of this.#pending.ids) this.#pending.take(nonce);
    for (const restart of this.#restarts) restart();
  }

  /** Whether anyone else answers tells a silent member from a fault in this node's own link. */
  #pingControls({ id }: Target, sinceMs: number): void {
    const { runtime, table } = this.context;
    if (this.health.wasAnsweredSince(sinceMs) || this.#controlledAtMs >= sinceMs) return;
    this.#controlledAtMs = runtime.nowMs;
    const controls = table.sampleAlive(runtime.random, HELPERS, id);
    this.#controls = controls.length;
    for (const other of controls) this.ping(other, 'datagram', (echo) => this.#noteLag(other.id, echo));
  }

  #noteLag(id: string, { path, roundTripMs }: Echo): void {
    if (path === 'datagram') this.health.echoed(id, roundTripMs - this.context.contacts.roundTripMs(id));
  }

  #pingThroughOthers(target: Target, onAck: OnEcho): void {
    const { runtime, table } = this.context;
    const { id, addr } = target;
    const nonce = this.#expect(target, 'indirect', onAck);
    const helpers = this.#escalated.size < HELPERS ? HELPERS : 1;
    for (const helper of table.sampleAlive(runtime.random, helpers, id)) {
      runtime.send(datagramTo(helper.addr), helper.id, { type: 'pingReq', nonce, id, addr });
    }
  }

  #expect(target: Target | undefined, path: Path, onAck: Pending['onAck']): number {
    return this.#pending.open({ target, path, sentAtMs: this.context.runtime.nowMs, onAck }, NONCE_LIFETIME_MS);
  }
}
