import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_FRAME_BYTES } from '../../dist/protocol/core/limits.js';
import { Link } from '../../dist/protocol/messaging/link.js';
import { decodeBody, encodeBody } from '../../dist/wire/bodies.js';
import { decode, encode } from '../../dist/wire/codec.js';
import { packFrame, unpackFrame } from '../../dist/wire/packets.js';

test('any body and key cross the wire as they were', () => {
  const body = fc.oneof(
    fc.uint8Array(),
    fc.string({ unit: 'binary' }),
    fc.json().map((text) => JSON.parse(text)),
  );
  fc.assert(
    fc.property(fc.array(fc.tuple(body, fc.string({ unit: 'binary' }))), (all) => {
      const frame = all.map(([value, key], id) => ({
        type: 'request',
        id,
        topic: 'é',
        key,
        body: encodeBody(value, 'The body'),
      }));
      const message = {
        cluster: 'c',
        from: 'a',
        boot: 1,
        to: 'b',
        body: { type: 'messages', packed: packFrame(frame) },
      };
      const read = unpackFrame(decode(encode(message)).body.packed);
      expect(JSON.stringify(read.map(({ body, key }) => [decodeBody(body), key]))).toBe(JSON.stringify(all));
    }),
  );
});

test.for([
  '',
  '{}\n',
  '[null]\n',
  '[{"type":"later"}]\n',
  '[{"type":"part","body":2}]\nx',
  '[{"type":"part","body":0}]\nx',
  '[{"type":"answer","id":1,"failure":null}]\n',
])('%j is no frame', (packed) => expect(unpackFrame(packed)).toBeUndefined());

test('the longest headers fit in a frame, and no more than a window goes out unacknowledged', () => {
  const sizes = [];
  const link = new Link({ reviewSoon: () => undefined }, { transmit: (frame) => sizes.push(packFrame(frame).length) });
  const request = {
    topic: '"'.repeat(128),
    member: '"'.repeat(128),
    key: '\0'.repeat(4096),
    tags: { a: '\0'.repeat(511) },
    shard: 16_383,
  };
  for (const bytes of [0, 18_000, 32_768, 2 ** 20]) link.ask({ ...request, body: 'x'.repeat(bytes) }, () => undefined);
  link.review();
  expect(Math.max(...sizes)).toBeLessThan(MAX_FRAME_BYTES - 600);
  expect(sizes.reduce((a, b) => a + b)).toBeLessThan(300 * 1024);
  expect(link.isFlushed).toBe(false);
});
