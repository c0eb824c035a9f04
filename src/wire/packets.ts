// A frame of packets: the 32-bit length of their JSON, that JSON with each body's length in its place, and then the bodies.

import * as v from 'valibot';
import type { ErrorCode } from '../protocol/core/errors.js';
import type { Tags } from '../protocol/core/limits.js';
import type { Packet } from '../protocol/messaging/packets.js';

const JSON_AT = 4;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const text = v.optional(v.string());
const flag = v.optional(v.boolean());
const failure = v.object({
  code: v.string() as v.GenericSchema<unknown, ErrorCode>,
  message: v.string(),
  mayHaveRun: v.boolean(),
});
const tags = v.custom<Tags>((value) => typeof value === 'object' && value !== null);

const SCHEMAS = new Map<unknown, v.GenericSchema>(
  Object.entries({
    request: v.object({
      id: count,
      topic: v.string(),
      body: count,
      member: text,
      isBroadcast: flag,
      tags: v.optional(tags),
      key: text,
      shard: v.optional(count),
    }),
    answer: v.object({ id: count, member: text, body: v.optional(count), failure: v.optional(failure), hasMore: flag }),
    cancel: v.object({ id: count }),
    part: v.object({ body: count }),
    topic: v.object({ topic: v.string(), isHandled: v.boolean() }),
    mark: v.object({ bytes: count }),
    ack: v.object({ bytes: count }),
    hello: v.object({}),
    bye: v.object({}),
  } satisfies Record<Packet['type'], v.GenericSchema>),
);

/** It leaves `headroom` bytes in front, for the caller to fill. */
export function packFrame(frame: readonly Packet[], headroom = 0): Buffer {
  const bodies: Uint8Array[] = [];
  let bodyBytes = 0;
  const json = JSON.stringify(
    frame.map((packet) => {
      if (!('body' in packet) || !packet.body) return packet;
      bodies.push(packet.body);
      bodyBytes += packet.body.length;
      return { ...packet, body: packet.body.length };
    }),
  );
  const jsonBytes = Buffer.byteLength(json);
  const bytes = Buffer.allocUnsafe(headroom + JSON_AT + jsonBytes + bodyBytes);
  let offset = bytes.writeUInt32BE(jsonBytes, headroom);
  offset += bytes.write(json, offset);
  for (const body of bodies) {
    bytes.set(body, offset);
    offset += body.length;
  }
  return bytes;
}

/** A frame that makes no sense cannot be skipped, so there is nothing for it, and its stream is to be closed. */
export function unpackFrame(given: Uint8Array): Packet[] | undefined {
  const bytes = Buffer.from(given.buffer, given.byteOffset, given.length);
  try {
    let offset = JSON_AT + bytes.readUInt32BE();
    const frame = JSON.parse(bytes.toString('utf8', JSON_AT, offset));
    for (const packet of frame) {
      const schema = SCHEMAS.get(packet.type);
      if (!schema || !v.safeParse(schema, packet).success) return undefined;
      if (packet.body === undefined) continue;
      offset += packet.body;
      packet.body = bytes.subarray(offset - packet.body, offset);
    }
    return offset === bytes.length ? frame : undefined;
  } catch {
    return undefined;
  }
}
