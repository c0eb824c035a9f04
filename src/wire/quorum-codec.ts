import { fromBinary, toBinary } from '@bufbuild/protobuf';
import type { Message } from '../protocol/core/network.js';
import type { QuorumPayload } from '../protocol/quorum/messages.js';
import type { QuorumBody } from './codec.js';
import { QuorumPayloadSchema, type QuorumPayload as WirePayload } from './gen/quorum_pb.js';
import { fromWire, toWire } from './plain.js';

// The envelope carries these as bytes, so that a node with no quorum never loads their schema.

export function pack(message: Message<QuorumPayload>): Message<QuorumBody> {
  const bytes = toBinary(QuorumPayloadSchema, toWire(QuorumPayloadSchema, message.body) as WirePayload);
  return { ...message, body: { type: 'quorum', bytes } };
}

/** Nothing for a payload that is malformed, or from a later version. */
export function unpack(message: Message<QuorumBody>): Message<QuorumPayload> | undefined {
  try {
    const wire = fromBinary(QuorumPayloadSchema, message.body.bytes, { readUnknownFields: false });
    return { ...message, body: fromWire(QuorumPayloadSchema, wire) as unknown as QuorumPayload };
  } catch {
    return undefined;
  }
}
