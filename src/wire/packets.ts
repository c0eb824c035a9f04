// A frame of packets: a line of JSON with each body's length in its place, and then the bodies. It is a binary string,
// which crosses a thread more cheaply than a buffer.

import type { Packet } from '../protocol/messaging/packets.js';
import { fromBinary, toBinary } from './bodies.js';

type Fields = Record<string, unknown>;

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isText = (value: unknown): boolean => typeof value === 'string';
const isFailure = ({ code, message, mayHaveRun }: Fields): boolean =>
  isText(code) && isText(message) && typeof mayHaveRun === 'boolean';

/** By hand, since every packet of every request comes through here. */
const CHECKS = new Map<unknown, (packet: Fields) => boolean>(
  Object.entries({
    request: ({ id, topic, body, member = '', key = '', shard = 0, tags = {} }) =>
      isCount(id) &&
      isCount(body) &&
      isCount(shard) &&
      isText(topic) &&
      isText(member) &&
      isText(key) &&
      tags instanceof Object,
    answer: ({ id, member = '', body = 0, failure }) =>
      isCount(id) && isCount(body) && isText(member) && (failure === undefined || isFailure(failure as Fields)),
    cancel: ({ id }) => isCount(id),
    part: ({ body }) => isCount(body),
    topic: ({ topic }) => isText(topic),
    mark: ({ bytes }) => isCount(bytes),
    ack: ({ bytes }) => isCount(bytes),
    hello: () => true,
    bye: () => true,
  } satisfies Record<Packet['type'], (packet: Fields) => boolean>),
);

export function packFrame(frame: readonly Packet[]): string {
  let bodies = '';
  const heads = frame.map((packet) => {
    if (!('body' in packet) || packet.body === undefined) return packet;
    bodies += packet.body;
    return { ...packet, body: packet.body.length };
  });
  return `${toBinary(JSON.stringify(heads))}\n${bodies}`;
}

/** A frame that makes no sense cannot be skipped, so there is nothing for it, and its stream is to be closed. */
export function unpackFrame(packed: string): Packet[] | undefined {
  let offset = packed.indexOf('\n') + 1;
  try {
    const frame = JSON.parse(fromBinary(packed.slice(0, offset)));
    for (const packet of frame) {
      if (!CHECKS.get(packet.type)?.(packet)) return undefined;
      if (packet.body === undefined) continue;
      offset += packet.body;
      packet.body = packed.slice(offset - packet.body, offset);
    }
    return offset === packed.length ? frame : undefined;
  } catch {
    return undefined;
  }
}
