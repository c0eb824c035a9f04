import type { Route } from '../protocol/core/network.js';
import type { Random } from '../protocol/core/random.js';

/** How every link behaves. */
export interface LinkProfile {
  /** The chance that a packet is lost. */
  readonly loss: number;
  /** The chance that a datagram arrives twice. */
  readonly duplication: number;
  /** One way. */
  readonly delayMs: number;
  /** Up to this much more or less, drawn for each packet, which also reorders datagrams. */
  readonly jitterMs: number;
}

export const LAN: LinkProfile = { loss: 0, duplication: 0, delayMs: 0.5, jitterMs: 0.25 };

/** Stops, or with `delayMs` only holds up, the packets from one set of hosts to another. A missing set means all. */
export interface Cut {
  readonly from?: ReadonlySet<string>;
  readonly to?: ReadonlySet<string>;
  readonly via?: Route['via'];
  readonly delayMs?: number;
  /** Only packets larger than this. */
  readonly overBytes?: number;
  /** Only this share of the packets. */
  readonly loss?: number;
  /** A firewall, which resets streams and refuses dials where another cut would drop them. */
  readonly rejects?: boolean;
}

/** Decides the fate of single packets between hosts. */
export class Links {
  linkProfile = LAN;
  readonly cuts = new Set<Cut>();

  constructor(private readonly random: Random) {}

  /** How long a packet sent now takes, or nothing if it is lost. */
  transitMs(from: string, to: string, via: Route['via'], bytes = 0): number | undefined {
    const { loss, delayMs, jitterMs } = this.linkProfile;
    if (from === to) return 0.05;
    let heldMs = 0;
    for (const cut of this.cuts) {
      if (cut.from?.has(from) === false || cut.to?.has(to) === false || (cut.via ?? via) !== via) continue;
      if (bytes <= (cut.overBytes ?? -1) || (cut.loss !== undefined && this.random() >= cut.loss)) continue;
      if (cut.delayMs === undefined) return undefined;
      heldMs += cut.delayMs;
    }
    if (loss > 0 && this.random() < loss) return undefined;
    return heldMs + Math.max(0.05, delayMs + (2 * this.random() - 1) * jitterMs);
  }

  /** Whether a cut stands between two hosts, in either direction. */
  isCut(a: string, b: string): boolean {
    const joins = ({ from, to }: Cut, sender: string, receiver: string): boolean =>
      from?.has(sender) !== false && to?.has(receiver) !== false;
    return [...this.cuts].some((cut) => joins(cut, a, b) || joins(cut, b, a));
  }

  rejects(from: string, to: string): boolean {
    for (const cut of this.cuts)
      if (cut.rejects && cut.from?.has(from) !== false && cut.to?.has(to) !== false) return true;
    return false;
  }

  duplicates(): boolean {
    return this.linkProfile.duplication > 0 && this.random() < this.linkProfile.duplication;
  }
}
