import { createHash } from 'node:crypto';

export const FORMAT_VERSION = 1;

/** Every key, under `/forge-cluster/<cluster>/`. Each node mirrors those under `state/`. */
export const KEYS = {
  state: 'state/',
  origin: 'state/origin',
  /** On an etcd lease. While it is there, nothing is granted. */
  embargo: 'state/embargo',
  /** On an etcd lease: the id of a node with embedded voters, which only its neighbours hear from. */
  rival: 'state/rival',
  /** Held like a lease, by the member that keeps the roster. */
  keeper: 'state/keeper',
  /** Rewritten by every change to the roster, so its revision is the epoch. */
  epoch: 'state/epoch',
  roster: 'state/roster/',
  /** On short etcd leases: those who have left, and may look ALIVE for a moment yet. */
  departed: 'state/departed/',
  leases: 'leases/',
};

export interface Origin {
  readonly formatVersion: number;
  readonly generation: number;
  /** Drawn when the key is made, so that an emptied etcd is told from the one before. */
  readonly group: number;
}

export interface HolderRecord {
  readonly holder: string;
  /** The holder's boot when it asked. */
  readonly boot?: number;
  readonly claim: string;
  readonly ttlMs: number;
  readonly generation: number;
}

/** Escaped, so that a name with a slash is still one key. */
export function keyUnder(folder: string, name: string): string {
  return folder + encodeURIComponent(name);
}

export function nameUnder(folder: string, key: string): string {
  return decodeURIComponent(key.slice(folder.length));
}

/** One node's claim on one key names its own etcd lease, so every step can be repeated, by this process or the next. */
export function leaseIdOf(holder: string, key: string, claim: string): string {
  return String(createHash('sha256').update(`${holder}\n${key}\n${claim}`).digest().readBigUInt64BE() >> 1n);
}
