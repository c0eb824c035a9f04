import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadTraffic } from '../../dist/wire/bad-traffic.js';
import { decode, encode } from '../../dist/wire/codec.js';
import { damaged, message } from './messages.js';

const header = { cluster: 'c', from: 'a', boot: 1, to: 'b' };
const ping = { ...header, body: { type: 'ping', nonce: 2 } };
const record = { id: 'a', addr: 'a:1', incarnation: 1, status: 'ALIVE', boot: 1, ready: true, tags: {}, reports: [] };
const news = (fields: object, count = 1) =>
  encode({
    ...header,
    body: { type: 'updates', view: Array(count).fill({ record: { ...record, ...fields }, deadForMs: 0 }), cordons: [] },
  });

test('every message comes back as it was sent', () => {
  fc.assert(
    fc.property(message, (sent) => void expect(decode(encode(sent))).toEqual(sent)),
    { numRuns: 300 },
  );
});

test('one body sent to several members names each of them', () => {
  fc.assert(
    fc.property(message, (sent) => {
      for (const to of ['first', 'second']) expect(decode(encode({ ...sent, to }))).toEqual({ ...sent, to });
    }),
  );
});

test('the bytes of the first format never change', () => {
  expect(Buffer.from(encode(ping)).toString('hex')).toBe(
    '01' + '0a0163' + '120161' + '1d01000000' + '220162' + '2a050d02000000',
  );
});

test('a field from a later version is skipped, and so is a whole kind of message', () => {
  const field100 = Buffer.from('a20602ffff', 'hex');
  expect(decode(Buffer.concat([encode(ping), field100]))).toEqual(ping);
  expect(decode(Buffer.concat([encode(ping).subarray(0, -7), field100]))).toBeUndefined();
});

test.for([
  ['nothing', new Uint8Array(), 'version'],
  ['a later format', Uint8Array.of(2, ...encode(ping).subarray(1)), 'version'],
  ['a message cut short', encode(ping).subarray(0, -1), 'malformed'],
  ['an unknown status', news({ status: 'ASLEEP' }), 'malformed'],
  ['an incarnation of 2^53', news({ incarnation: 2 ** 53 }), 'malformed'],
  ['an id with a control character', news({ id: 'a\n' }), 'malformed'],
  ['an address without a port', news({ addr: 'a' }), 'malformed'],
  ['tags one byte over the limit', news({ tags: { k: 'v'.repeat(512) } }), 'malformed'],
  ['one entry too many', news({}, 2001), 'malformed'],
] as const)('%s is refused', ([, bytes, cause]) => {
  expect(() => decode(bytes)).toThrow(new BadTraffic(cause));
});

test('tags and entries at their limits are accepted', () => {
  expect(decode(news({ tags: { k: 'v'.repeat(511) } })).body.view).toHaveLength(1);
  expect(decode(news({}, 2000)).body.view).toHaveLength(2000);
});

test('damaged bytes are refused, or give a message that can be passed on', () => {
  fc.assert(
    fc.property(damaged(message.map(encode)), (bytes) => {
      let heard: ReturnType<typeof decode>;
      try {
        heard = decode(bytes);
      } catch (error) {
        expect(error).toBeInstanceOf(BadTraffic);
      }
      if (heard) expect(decode(encode(heard))).toEqual(heard);
    }),
    { numRuns: 2000 },
  );
});
