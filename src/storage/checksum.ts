import { crc32 } from 'node:zlib';

/** Of the value, and not of its bytes on disk, so it vouches for what was decoded. CRC-32 finds every single flipped bit. */
export function checksumOf(value: unknown): number {
  return crc32(JSON.stringify(value));
}
