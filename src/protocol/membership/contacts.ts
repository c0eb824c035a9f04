import { median } from '../median.js';
import type { Route } from '../network.js';
import { PhiDetector } from './phi.js';
import type { DetectorSettings } from './settings.js';

const ROUND_TRIP_SAMPLES = 9;
/** Generous, because a first probe that gives up too early accuses a distant member. */
const UNMEASURED_ROUND_TRIP_MS = 75;

/** What this node has seen of one peer for itself. None of it is ever merged. */
export class Contact {
  lastHeardMs: number | undefined;
  lastDatagramMs: number | undefined;
  /** The highest phi that the detector has found on this window. */
  peakPhi = 0;
  #arrivals: PhiDetector | undefined;
  #source: 'heartbeats' | 'gossip' | undefined;
  #roundTripsMs: readonly number[] = [];

  get arrivals(): PhiDetector | undefined {
    return this.#arrivals;
  }

  heard(via: Route['via'], nowMs: number): void {
    this.lastHeardMs = nowMs;
    if (via === 'datagram') this.lastDatagramMs = nowMs;
  }

  /** Heartbeats and chance gossip have unlike gaps, so a change of source starts a new window. */
  arrivalsOf(source: 'heartbeats' | 'gossip', settings: DetectorSettings): PhiDetector {
    if (!this.#arrivals || source !== this.#source) {
      this.#arrivals = new PhiDetector(settings);
      this.#source = source;
      this.peakPhi = 0;
    }
    return this.#arrivals;
  }

  /** The median, so that one answer from a paused member changes nothing. */
  get roundTripMs(): number | undefined {
    return median(this.#roundTripsMs);
  }

  measured(roundTripMs: number): void {
    this.#roundTripsMs = [...this.#roundTripsMs.slice(1 - ROUND_TRIP_SAMPLES), roundTripMs];
  }
}

/** Made on first contact: in a large cluster most members are never heard directly. */
export class Contacts extends Map<string, Contact> {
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
