import { hkdfSync, randomBytes } from 'node:crypto';

const KEY_BYTES = 32;

export function generateKey(): string {
  return randomBytes(KEY_BYTES).toString('base64');
}

/** Each use of a cluster key gets a key of its own, so that no use can weaken another. */
export function derive(
  key: string,
  purpose: 'datagram' | 'stream' | 'fingerprint',
  salt: Uint8Array = new Uint8Array(),
): Buffer {
  return Buffer.from(hkdfSync('sha256', Buffer.from(key, 'base64'), salt, `forge-cluster v1 ${purpose}`, KEY_BYTES));
}

/** Names a key without giving anything of it away. */
export function fingerprint(key: string): string {
  return derive(key, 'fingerprint').toString('hex', 0, 8);
}
