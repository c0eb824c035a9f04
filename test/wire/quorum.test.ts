import { fromBinary } from '@bufbuild/protobuf';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_FRAME_BYTES } from '../../dist/protocol/core/limits.js';
import { MAX_CLAIMS_PER_CALL } from '../../dist/protocol/leases/operations.js';
import { BadTraffic } from '../../dist/wire/bad-traffic.js';
import { decode, encode } from '../../dist/wire/codec.js';
import { EnvelopeSchema } from '../../dist/wire/gen/envelope_pb.js';
import { pack, unpack } from '../../dist/wire/quorum-codec.js';
import { damaged } from './messages.js';

const header = { cluster: 'c', from: 'a', boot: 1, to: 'b' };
const withJson = (json: string) => ({ ...header, body: { type: 'quorum', json } });
const request = (call: object) => ({ type: 'request', caller: 1, serial: 1, isRetry: false, call });

test.for([0, 127, 128, 16_383, 16_384, 100_000])('%i bytes of JSON make an ordinary envelope', (length) => {
  const sent = withJson('é'.repeat(length >> 1) + 'x'.repeat(length % 2));
  expect(decode(encode(sent))).toEqual(sent);
  expect(fromBinary(EnvelopeSchema, encode(sent).subarray(1))).toMatchObject({
    ...header,
    body: { value: sent.body.json },
  });
});

test('each sender is named, although the last header to that peer is kept', () => {
  for (const change of [{ boot: 2 }, { from: 'z' }, { cluster: 'z' }, {}])
    expect(decode(encode({ ...withJson('{}'), ...change }))).toMatchObject({ ...header, ...change });
});

test('a full batch of the longest names fits in a frame', () => {
  const name = '"'.repeat(128);
  const claims = Array(MAX_CLAIMS_PER_CALL).fill({ name, claim: name, token: Number.MAX_SAFE_INTEGER });
  const body = { type: 'relay', from: name, boot: 1, to: name, body: request({ type: 'renew', claims }) };
  const bytes = encode(pack({ ...header, body }));
  expect(bytes.length).toBeLessThan(MAX_FRAME_BYTES);
  expect(unpack(decode(bytes)).body).toEqual(body);
});

test.for([
  'null',
  '{',
  '{"type":"constructor"}',
  '{"type":"rosterRequest","offset":-1}',
  '{"type":"rosterRequest","offset":1e99}',
  JSON.stringify(request({ type: 'fromALaterVersion' })),
  JSON.stringify(request({ type: 'release', claims: Array(MAX_CLAIMS_PER_CALL + 1).fill({ name: 'a', claim: 'b' }) })),
])('a payload that is malformed or unknown is dropped: case %#', (json) => {
  expect(unpack(withJson(json))).toBeUndefined();
});

test('a field from a later version is skipped', () => {
  expect(unpack(withJson('{"type":"noticeRequest","later":1}')).body).toEqual({ type: 'noticeRequest' });
});

test('damaged bytes are refused or dropped, or give a message that can be passed on', () => {
  const good = encode(
    pack({ ...header, body: request({ type: 'renew', claims: [{ name: 'a', claim: 'b', token: 1 }] }) }),
  );
  fc.assert(
    fc.property(damaged(fc.constant(good)), (bytes) => {
      let heard: ReturnType<typeof decode>;
      try {
        heard = decode(bytes);
      } catch (error) {
        expect(error).toBeInstanceOf(BadTraffic);
      }
      const message = heard?.body.type === 'quorum' && unpack(heard);
      if (message) expect(unpack(decode(encode(pack(message))))).toEqual(message);
    }),
    { numRuns: 2000 },
  );
});
