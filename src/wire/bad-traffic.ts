import type { DropCause } from '../protocol/core/network.js';

export class BadTraffic extends Error {
  constructor(override readonly cause: DropCause) {
    super(`Refused as ${cause}`);
  }
}

export function demand(isValid: boolean): asserts isValid {
  if (!isValid) throw new BadTraffic('malformed');
}

export function safeNumber(value: bigint): number {
  demand(value <= Number.MAX_SAFE_INTEGER);
  return Number(value);
}
