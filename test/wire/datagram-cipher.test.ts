import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadTraffic } from '../../dist/wire/bad-traffic.js';
import { DatagramCipher } from '../../dist/wire/datagram-cipher.js';
import { derive, generateKey } from '../../dist/wire/keys.js';

const [KEY, OTHER_KEY] = [generateKey(), generateKey()];
const SECRET = Buffer.from('n2 is DEAD');
const UNAUTHENTICATED = new BadTraffic('unauthenticated');
const REPLAYED = new BadTraffic('replayed');

test('an encrypted datagram hides its content, and differs each time and from each sender', () => {
  const [a, b] = [new DatagramCipher([KEY]), new DatagramCipher([KEY])];
  const encrypted = [a.encrypt(SECRET), a.encrypt(SECRET), b.encrypt(SECRET)];
  expect(encrypted.filter((bytes) => bytes.includes(SECRET))).toEqual([]);
  expect(new Set(encrypted.map((bytes) => bytes.toString('hex', bytes.length - 26, bytes.length - 16))).size).toBe(3);
  expect(encrypted.map((bytes) => new DatagramCipher([KEY]).decrypt(bytes))).toEqual([SECRET, SECRET, SECRET]);
});

test('the first key encrypts, and any key decrypts', () => {
  const encrypted = new DatagramCipher([KEY, OTHER_KEY]).encrypt(SECRET);
  expect(new DatagramCipher([OTHER_KEY, KEY]).decrypt(encrypted)).toEqual(SECRET);
  expect(() => new DatagramCipher([OTHER_KEY]).decrypt(encrypted)).toThrow(UNAUTHENTICATED);
});

test('any flipped bit or cut is refused, and does not spoil the true datagram', () => {
  const encrypted = new DatagramCipher([KEY]).encrypt(SECRET);
  const receiver = new DatagramCipher([KEY]);
  for (let bit = 0; bit < 8 * encrypted.length; bit++) {
    const flipped = Buffer.from(encrypted);
    flipped[bit >> 3] ^= 1 << (bit & 7);
    expect(() => receiver.decrypt(flipped)).toThrow(UNAUTHENTICATED);
    expect(() => receiver.decrypt(encrypted.subarray(0, bit >> 3))).toThrow(UNAUTHENTICATED);
  }
  expect(receiver.decrypt(encrypted)).toEqual(SECRET);
});

test('datagrams open in any order within the window, and never twice', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(31), { maxLength: 100, size: 'max' }), (arrivals) => {
      const [sender, receiver] = [new DatagramCipher([KEY]), new DatagramCipher([KEY])];
      const encrypted = Array.from({ length: 32 }, () => sender.encrypt(SECRET));
      for (const [turn, index] of arrivals.entries()) {
        if (arrivals.indexOf(index) === turn) expect(receiver.decrypt(encrypted[index])).toEqual(SECRET);
        else expect(() => receiver.decrypt(encrypted[index])).toThrow(REPLAYED);
      }
    }),
    { numRuns: 30 },
  );
});

test('a replay from before the window is refused', () => {
  const [sender, receiver] = [new DatagramCipher([KEY]), new DatagramCipher([KEY])];
  const encrypted = Array.from({ length: 100 }, () => sender.encrypt(SECRET));
  for (const bytes of encrypted) receiver.decrypt(bytes);
  for (const bytes of encrypted) expect(() => receiver.decrypt(bytes)).toThrow(REPLAYED);
});

test('each purpose has its own key', () => {
  const keys = (['datagram', 'stream', 'fingerprint'] as const).map((use) => derive(KEY, use).toString('base64'));
  expect(new Set([KEY, ...keys]).size).toBe(4);
});
