import { MAX_FRAME_BYTES } from '../protocol/core/limits.js';
import { BadTraffic } from './bad-traffic.js';

export const FRAME_HEADER_BYTES = 4;

/** A 32-bit big-endian length, then the payload. An empty frame only acknowledges what was received. */
export function frame(payload: Uint8Array): Buffer {
  const framed = Buffer.allocUnsafe(FRAME_HEADER_BYTES + payload.length);
  framed.writeUInt32BE(payload.length);
  framed.set(payload, FRAME_HEADER_BYTES);
  return framed;
}

/** Cuts a stream into payloads, holding at most one frame and one chunk. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = FRAME_HEADER_BYTES;

  constructor(private readonly maxBytes = MAX_FRAME_BYTES) {}

  get isMidFrame(): boolean {
    return this.#heldBytes > 0;
  }

  /** Throws a `BadTraffic` as soon as a length is over the limit. */
  read(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#neededBytes) return [];

    const payloads: Buffer[] = [];
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      const length = rest.length < FRAME_HEADER_BYTES ? 0 : rest.readUInt32BE();
      if (length > this.maxBytes) throw new BadTraffic('oversized');
      this.#neededBytes = FRAME_HEADER_BYTES + length;
      if (rest.length < this.#neededBytes) break;
      payloads.push(rest.subarray(FRAME_HEADER_BYTES, this.#neededBytes));
      rest = rest.subarray(this.#neededBytes);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#heldBytes = rest.length;
    return payloads;
  }
}
