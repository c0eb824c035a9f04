import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { BadTraffic } from './bad-traffic.js';
import { derive } from './keys.js';

// An encrypted datagram is: marker, salt, counter, ciphertext, tag. The marker is the cipher's format version with the top bit set.
const MARKER = 0x81;
const SALT_BYTES = 14;
const COUNTER_BYTES = 6;
const HEADER_BYTES = 1 + SALT_BYTES + COUNTER_BYTES;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
export const CIPHER_OVERHEAD_BYTES = HEADER_BYTES + TAG_BYTES;

const MAX_SENDERS = 4096;
/** How many later datagrams from one sender may overtake an earlier one. */
const REORDER_WINDOW = 32;

interface Sender {
  readonly key: Buffer;
  /** The highest counters seen, ascending. */
  readonly counters: number[];
}

/**
 * AES-256-GCM for datagrams. Each sender derives its own key from a random salt and counts its nonces up:
 * a thousand nodes drawing random nonces under one shared key would use it up in three days.
 */
export class DatagramCipher {
  readonly #salt = randomBytes(SALT_BYTES);
  readonly #sendingKey: Buffer;
  readonly #senders = new LRUCache<string, Sender>({ max: MAX_SENDERS });
  #counter = 0;

  /** The first key encrypts, and any of them decrypts. */
  constructor(private readonly keys: readonly [string, ...string[]]) {
    this.#sendingKey = derive(keys[0], 'datagram', this.#salt);
  }

  encrypt(plain: Uint8Array): Buffer {
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header[0] = MARKER;
    header.set(this.#salt, 1);
    header.writeUIntBE(++this.#counter, 1 + SALT_BYTES, COUNTER_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#sendingKey, header.subarray(-NONCE_BYTES));
    return Buffer.concat([header, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  /** Throws a `BadTraffic`, and nothing else. */
  decrypt(encrypted: Buffer): Buffer {
    if (encrypted.length <= CIPHER_OVERHEAD_BYTES || encrypted[0] !== MARKER) throw new BadTraffic('unauthenticated');
    const salt = encrypted.subarray(1, 1 + SALT_BYTES);
    const name = salt.toString('latin1');
    const known = this.#senders.get(name);
    for (const key of known ? [known.key] : this.keys.map((shared) => derive(shared, 'datagram', salt))) {
      const plain = tryKey(key, encrypted);
      if (!plain) continue;
      const sender = known ?? { key, counters: [] };
      if (!known) this.#senders.set(name, sender);
      admitOnce(sender.counters, encrypted.readUIntBE(1 + SALT_BYTES, COUNTER_BYTES));
      return plain;
    }
    throw new BadTraffic('unauthenticated');
  }
}

function tryKey(key: Buffer, encrypted: Buffer): Buffer | undefined {
  const nonce = encrypted.subarray(HEADER_BYTES - NONCE_BYTES, HEADER_BYTES);
  const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(encrypted.subarray(-TAG_BYTES));
  const plain = decipher.update(encrypted.subarray(HEADER_BYTES, -TAG_BYTES));
  try {
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}

function admitOnce(counters: number[], counter: number): void {
  const below = counters.findLastIndex((seen) => seen <= counter);
  if (counters[below] === counter || (below < 0 && counters.length === REORDER_WINDOW))
    throw new BadTraffic('replayed');
  counters.splice(below + 1, 0, counter);
  if (counters.length > REORDER_WINDOW) counters.shift();
}
