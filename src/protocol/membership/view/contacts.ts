import type { Route } from '../../core/network.js';
import { median } from '../../core/statistics.js';
import { PhiDetector } from './phi.js';
import type { DetectorSettings } from './settings.js';

const ROUND_TRIP_SAMPLES = 9;
/** Generous, because a first probe that gives up too early accuses a distant member. */
const UNMEASURED_ROUND_TRIP_MS = 75;

type Source = 'heartbeats' | 'gossip';

/** What this node has seen of one peer for itself. None of it is ever merged. */
export class Contact {
  lastHeardMs: number | undefined;
  lastDatagramMs: number | undefined;
  /** The highest phi that the detector has found on this window. */
  peakPhi = 0;
  /** The median, so that one answer from a paused member changes nothing. */
  roundTripMs: number | undefined;
  arrivals: PhiDetector | undefined;
  #source: Source | undefined;
  #roundTripsMs: readonly number[] = [];

  heard(via: Route['via'], nowMs: number): void {
    this.lastHeardMs = nowMs;
    if (via === 'datagram') this.lastDatagramMs = nowMs;
  }

  /** Heartbeats and chance gossip have unlike gaps, so a change of source starts a new window. */
  arrivalsOf(source: Source, settings: DetectorSettings): PhiDetector {
    if (!this.arrivals || source !== this.#source) {
      this.arrivals = new PhiDetector(settings);
      this.#source = source;
      this.peakPhi = 0;
    }
    return this.arrivals;
  }

  measured(roundTripMs: number): void {
    this.#roundTripsMs = [...this.#roundTripsMs.slice(1 - ROUND_TRIP_SAMPLES), roundTripMs];
    this.roundTripMs = median(this.#roundTripsMs);
  }
}

/** Made on first contact: in a large cluster most members are never heard directly. */
export class Contacts extends Map<string, Contact> {
  /** Those that have been heard often enough to have a phi. In a large cluster that takes most of them minutes. */
  readonly regulars = new Map<string, Contact>();

  heartbeat(id: string, source: Source, settings: DetectorSettings, nowMs: number): void {
    const contact = this.of(id);
    const arrivals = contact.arrivalsOf(source, settings);
    arrivals.heartbeat(nowMs);
    if (arrivals.fit) this.regulars.set(id, contact);
  }

  override delete(id: string): boolean {
    this.regulars.delete(id);
    return super.delete(id);
  }

  of(id: string): Contact {
    let contact = this.get(id);
    if (!contact) {
      contact = new Contact();
      this.set(id, contact);
    }
    return contact;
  }

  roundTripMs(id: string): number {
    return this.get(id)?.roundTripMs ?? UNMEASURED_ROUND_TRIP_MS;
  }
}
