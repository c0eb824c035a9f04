import fc from 'fast-check';
import { expect, test } from 'vitest';
import { derive, generateKey } from '../../src/wire/keys.js';
import { Refusal } from '../../src/wire/refusal.js';
import { Sealer } from '../../src/wire/seal.js';

const [KEY, OTHER_KEY] = [generateKey(), generateKey()];
const SECRET = Buffer.from('n2 is DEAD');
const UNAUTHENTICATED = new Refusal('unauthenticated');
const REPLAYED = new Refusal('replayed');

test('a sealed datagram hides its content, and differs each time and from each sender', () => {
  const [a, b] = [new Sealer([KEY]), new Sealer([KEY])];
  const sealed = [a.seal(SECRET), a.seal(SECRET), b.seal(SECRET)];
  expect(sealed.filter((bytes) => bytes.includes(SECRET))).toEqual([]);
  expect(new Set(sealed.map((bytes) => bytes.toString('hex', bytes.length - 26, bytes.length - 16))).size).toBe(3);
  expect(sealed.map((bytes) => new Sealer([KEY]).open(bytes))).toEqual([SECRET, SECRET, SECRET]);
});

test('the first key seals, and any key opens', () => {
  const sealed = new Sealer([KEY, OTHER_KEY]).seal(SECRET);
  expect(new Sealer([OTHER_KEY, KEY]).open(sealed)).toEqual(SECRET);
  expect(() => new Sealer([OTHER_KEY]).open(sealed)).toThrow(UNAUTHENTICATED);
});

test('any flipped bit or cut is refused, and does not spoil the true datagram', () => {
  const sealed = new Sealer([KEY]).seal(SECRET);
  const receiver = new Sealer([KEY]);
  for (let bit = 0; bit < 8 * sealed.length; bit++) {
    const flipped = Buffer.from(sealed);
    flipped[bit >> 3] ^= 1 << (bit & 7);
    expect(() => receiver.open(flipped)).toThrow(UNAUTHENTICATED);
    expect(() => receiver.open(sealed.subarray(0, bit >> 3))).toThrow(UNAUTHENTICATED);
  }
  expect(receiver.open(sealed)).toEqual(SECRET);
});

test('datagrams open in any order within the window, and never twice', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(31), { maxLength: 100, size: 'max' }), (arrivals) => {
      const [sender, receiver] = [new Sealer([KEY]), new Sealer([KEY])];
      const sealed = Array.from({ length: 32 }, () => sender.seal(SECRET));
      for (const [turn, index] of arrivals.entries()) {
        if (arrivals.indexOf(index) === turn) expect(receiver.open(sealed[index])).toEqual(SECRET);
        else expect(() => receiver.open(sealed[index])).toThrow(REPLAYED);
      }
    }),
    { numRuns: 30 },
  );
});

test('a replay from before the window is refused', () => {
  const [sender, receiver] = [new Sealer([KEY]), new Sealer([KEY])];
  const sealed = Array.from({ length: 100 }, () => sender.seal(SECRET));
  for (const bytes of sealed) receiver.open(bytes);
  for (const bytes of sealed) expect(() => receiver.open(bytes)).toThrow(REPLAYED);
});

test('each purpose has its own key', () => {
  const keys = (['datagram', 'stream', 'fingerprint'] as const).map((use) => derive(KEY, use).toString('base64'));
  expect(new Set([KEY, ...keys]).size).toBe(4);
});
