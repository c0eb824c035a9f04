// What a connected process and its node say to each other, once an HTTP request has been upgraded. Each item is a frame:
// a byte for its kind, then JSON, or packets of messages.

import type { Socket } from 'node:net';
import type { WorkFigure } from '../../actors/work/jobs.js';
import type { WorkEvent } from '../../actors/work/runner-actor.js';
import type { Outcome } from '../../protocol/core/errors.js';
import type { LeaseLimits } from '../../protocol/leases/settings.js';
import type { Packet } from '../../protocol/messaging/packets.js';
import type { RunnerNotice, Self } from '../../protocol/work/io.js';
import { demand } from '../../wire/bad-traffic.js';
import { FRAME_HEADER_BYTES, FrameReader } from '../../wire/frames.js';
import { packFrame, unpackFrame } from '../../wire/packets.js';
import type { NodeEvent } from '../events.js';
import type { Snapshot } from '../mirror.js';
import type { About, OperationName } from '../operations.js';

export const FIGURES_EVERY_MS = 1000;

/** A `command` is a `lease run`. It gets no events, and its leases outlast it, since its command may. */
export type SessionKind = 'library' | 'command';

export interface SessionCall {
  readonly type: OperationName;
}

export interface Welcome {
  readonly type: 'welcome';
  readonly about: About;
  readonly httpAddr: string | undefined;
  /** None without a quorum. */
  readonly limits: LeaseLimits | undefined;
  readonly self: Self;
  readonly snapshot: Snapshot | undefined;
}

interface Frame {
  readonly type: 'frame';
  readonly frame: readonly Packet[];
}

export type ToNode =
  | Frame
  | { readonly type: 'call'; readonly serial: number; readonly call: SessionCall }
  /** For the node's log. */
  | { readonly type: 'emit'; readonly event: WorkEvent }
  /** The answer to `leaving`: how long its work may take to drain. */
  | { readonly type: 'draining'; readonly forMs: number }
  | { readonly type: 'figures'; readonly figures: readonly WorkFigure[] };

export type ToProcess =
  | Frame
  | Welcome
  | { readonly type: 'answer'; readonly serial: number; readonly outcome: Outcome }
  | { readonly type: 'event'; readonly event: NodeEvent }
  | { readonly type: 'notice'; readonly notice: RunnerNotice }
  /** The node is stopping for good, so the process is to hand its work over. */
  | { readonly type: 'leaving' };

const [JSON_KIND, PACKETS_KIND] = ['j', 'p'];
const HEADER = '\0'.repeat(FRAME_HEADER_BYTES);

export function encodeItem(item: ToNode | ToProcess): Buffer {
  const bytes =
    item.type === 'frame'
      ? Buffer.from(HEADER + PACKETS_KIND + packFrame(item.frame), 'latin1')
      : Buffer.from(HEADER + JSON_KIND + JSON.stringify(item));
  bytes.writeUInt32BE(bytes.length - FRAME_HEADER_BYTES);
  return bytes;
}

/** Hands on each item that arrives. It stops at the first that makes no sense. */
export function readItems<Item>(
  socket: Socket,
  maxBytes: number,
  take: (item: Item) => void,
  garbled: () => void,
): void {
  const reader = new FrameReader(maxBytes);
  const read = (chunk: Buffer): void => {
    let items: unknown[];
    try {
      items = reader.read(chunk).map(decodeItem);
    } catch {
      socket.off('data', read);
      return void garbled();
    }
    for (const item of items) if (!socket.destroyed) take(item as Item);
  };
  socket.on('data', read);
}

function decodeItem(payload: Buffer): unknown {
  const kind = String.fromCharCode(payload[0] ?? 0);
  const frame = kind === PACKETS_KIND && unpackFrame(payload.toString('latin1', 1));
  if (frame) return { type: 'frame', frame };
  const item = JSON.parse(payload.toString('utf8', 1));
  demand(kind === JSON_KIND && item.type !== 'frame');
  return item;
}
