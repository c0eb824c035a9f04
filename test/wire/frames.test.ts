import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_FRAME_BYTES } from '../../dist/protocol/core/limits.js';
import { BadTraffic } from '../../dist/wire/bad-traffic.js';
import { FrameReader, frame } from '../../dist/wire/frames.js';

test('payloads come out whole, wherever the stream is cut', () => {
  fc.assert(
    fc.property(fc.array(fc.uint8Array()), fc.array(fc.nat()), (payloads, cuts) => {
      const stream = Buffer.concat(payloads.map(frame));
      const ends = [...cuts.map((cut) => cut % (stream.length + 1)).sort((a, b) => a - b), stream.length];
      const reader = new FrameReader();
      const read = ends.flatMap((end, index) => reader.read(stream.subarray(ends[index - 1] ?? 0, end)));
      expect(read).toEqual(payloads.map((payload) => Buffer.from(payload)));
      expect(reader.isMidFrame).toBe(false);
    }),
  );
});

test('a frame at the limit is read, and one byte more is refused from its header alone', () => {
  expect(new FrameReader().read(frame(new Uint8Array(MAX_FRAME_BYTES)))[0]).toHaveLength(MAX_FRAME_BYTES);
  const header = frame(new Uint8Array(MAX_FRAME_BYTES + 1)).subarray(0, 4);
  expect(() => new FrameReader().read(header)).toThrow(new BadTraffic('oversized'));
});
