import type { ServerResponse } from 'node:http';
import { printable } from '../protocol/core/text.js';
import type { NodeEvent, NodeService } from './service.js';

const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

type Framing = (json: string) => string;

/** Sends a node's events until it stops. */
export function streamEvents(node: NodeService, response: ServerResponse, frame: Framing): Promise<void> {
  return streamTo<NodeEvent>(response, frame, (event) => node.subscribe({ event, stopped: () => response.end() }));
}

/** Resolves when the reader is gone. A reader that falls far behind is cut off, so it knows that it missed something. */
export async function streamTo<Item>(
  response: ServerResponse,
  frame: Framing,
  subscribe: (write: (item: Item) => void) => () => unknown,
): Promise<void> {
  const unsubscribe = subscribe((item) => {
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    // Escaped, since some readers, such as readline on Node 24, also end a line at U+2028.
    else response.write(frame(printable(JSON.stringify(item))));
  });
  response.flushHeaders();
  await new Promise((resolve) => response.on('close', resolve));
  unsubscribe();
}
