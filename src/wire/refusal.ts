import type { RefusalCause } from '../protocol/network.js';

export class Refusal extends Error {
  constructor(override readonly cause: RefusalCause) {
    super(`Refused as ${cause}`);
  }
}

export function demand(isValid: boolean): asserts isValid {
  if (!isValid) throw new Refusal('malformed');
}

export function safeNumber(value: bigint): number {
  demand(value <= Number.MAX_SAFE_INTEGER);
  return Number(value);
}
