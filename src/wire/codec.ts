import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { isDialable } from '../protocol/core/address.js';
import { nameProblem } from '../protocol/core/limits.js';
import { ANYONE, type Message } from '../protocol/core/network.js';
import type { MembershipBody } from '../protocol/membership/io.js';
import { BadTraffic, demand } from './bad-traffic.js';
import { FixedEnvelope, type Header, type PackedMessages, type QuorumBody } from './fixed-envelope.js';
import { QueryReplySchema, QuerySchema } from './gen/diagnostics_pb.js';
import { type Envelope, EnvelopeSchema } from './gen/envelope_pb.js';
import { pageFromWire, pageToWire } from './pages.js';
import { fromWire, toWire } from './plain.js';

const WIRE_VERSION = 1;

const DIAGNOSTICS = { query: QuerySchema, queryReply: QueryReplySchema };

export type Body = MembershipBody | QuorumBody | PackedMessages | { readonly type: 'outdatedQuorum' };

const VERSION_BYTE = Uint8Array.of(WIRE_VERSION);
const NO_HEADER: Header = { cluster: '', from: '', boot: 0, to: '' };

const fixedEnvelope = new FixedEnvelope(WIRE_VERSION, {
  encode: (header) => envelope(header, { case: undefined }),
  decode: (bytes) => headerOf(parse(bytes)),
});

/** The broadcast queue sends one page to several peers in a row. */
let lastUpdates: { readonly body: Body; readonly bytes: Uint8Array } | undefined;

export function encode(message: Message<Body>): Uint8Array {
  const { body } = message;
  if (body.type === 'quorum' || body.type === 'messages') return fixedEnvelope.encode(message, body);
  if (body.type !== 'updates') return Buffer.concat([VERSION_BYTE, envelope(message, bodyToWire(body))]);
  if (lastUpdates?.body !== body) lastUpdates = { body, bytes: envelope(NO_HEADER, bodyToWire(body)) };
  // Protobuf reads two encodings in a row as one message with the fields of both.
  return Buffer.concat([VERSION_BYTE, envelope(message, { case: undefined }), lastUpdates.bytes]);
}

function envelope({ cluster, from, boot, to }: Header, body: Envelope['body']): Uint8Array {
  return toBinary(EnvelopeSchema, { $typeName: 'forge.v1.Envelope', cluster, from, boot, to, body });
}

/** Returns nothing for a kind of message that a later version has added. Throws a `BadTraffic`, and nothing else. */
export function decode(bytes: Uint8Array): Message<Body> | undefined {
  if (bytes[0] !== WIRE_VERSION) throw new BadTraffic('version');
  const fixed = fixedEnvelope.decode(bytes);
  if (fixed) return fixed;
  const parsed = parse(bytes.subarray(1));
  const { cluster, from, boot, to } = headerOf(parsed);
  const body = bodyFromWire(parsed.body);
  return body && { cluster, from, boot, to, body };
}

function headerOf({ cluster, from, boot, to }: Envelope): Header {
  demand(!nameProblem(cluster) && !nameProblem(from) && (to === ANYONE || !nameProblem(to)));
  return { cluster, from, boot, to };
}

function parse(bytes: Uint8Array): Envelope {
  try {
    return fromBinary(EnvelopeSchema, bytes, { readUnknownFields: false });
  } catch {
    throw new BadTraffic('malformed');
  }
}

function bodyToWire(body: Exclude<Body, QuorumBody | PackedMessages>): Envelope['body'] {
  if (body.type === 'outdatedQuorum') return { case: body.type, value: new Uint8Array() };
  if (body.type === 'query' || body.type === 'queryReply')
    return { case: body.type, value: toWire(DIAGNOSTICS[body.type], body) } as Envelope['body'];
  const $typeName = EnvelopeSchema.field[body.type].message?.typeName;
  return {
    case: body.type,
    value: { $typeName, ...body, ...('view' in body && pageToWire(body)) },
  } as Envelope['body'];
}

function bodyFromWire({ case: type, value }: Envelope['body']): Body | undefined {
  switch (type) {
    case 'ping':
      return { type, nonce: value.nonce, echo: value.echo, hash: value.hash };
    case 'pingReq':
      demand(!nameProblem(value.id) && isDialable(value.addr));
      return { type, nonce: value.nonce, id: value.id, addr: value.addr };
    case 'ack': {
      const { nonce, boot, uptimeMs, seenPort, challenge, hash } = value;
      demand(Number.isFinite(uptimeMs));
      return { type, nonce, boot, uptimeMs, seenPort, challenge, hash };
    }
    case 'digest':
      return { type, hash: value.hash, isReply: value.isReply };
    case 'updates':
      return { type, ...pageFromWire(value) };
    case 'gossipRequest':
    case 'gossipResponse':
      return { type, ...pageFromWire(value), isLast: value.isLast };
    case 'wrongCluster':
    case 'outdatedQuorum':
      return { type };
    case 'query':
    case 'queryReply':
      return diagnosticsFromWire(type, value);
    case 'quorum':
      return { type, json: value };
    case 'messages':
      return { type, packed: Buffer.from(value).toString('latin1') };
    default:
      return undefined;
  }
}

/** A question that this version does not know goes unanswered, and the stream that it came on stays open. */
function diagnosticsFromWire(type: keyof typeof DIAGNOSTICS, value: object): Body | undefined {
  try {
    const body = { type, ...fromWire(DIAGNOSTICS[type], value) } as Body;
    const targets = body.type === 'query' && body.question.type === 'checkup' ? body.question.targets : [];
    return targets.every(({ id, addr }) => !nameProblem(id) && isDialable(addr)) ? body : undefined;
  } catch {
    return undefined;
  }
}
