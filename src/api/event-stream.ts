import type { ServerResponse } from 'node:http';
import { printable } from '../protocol/core/text.js';
import type { Snapshot } from './mirror.js';
import type { NodeService } from './service.js';

export const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

/**
 * Sends a node's events until it stops, and resolves when the reader is gone. A reader that falls far behind is cut off,
 * so it knows that it missed something.
 */
export async function streamEvents(
  node: NodeService,
  response: ServerResponse,
  frame: (json: string) => string,
  snapshot?: Snapshot,
): Promise<void> {
  // Escaped, since some readers, such as readline on Node 24, also end a line at U+2028.
  const write = (item: object): unknown => response.write(frame(printable(JSON.stringify(item))));
  response.flushHeaders();
  if (snapshot) write(snapshot);
  const maxBytes = response.writableLength + MAX_UNREAD_BYTES;
  const unsubscribe = node.subscribe({
    event: (event) => (response.writableLength > maxBytes ? response.destroy() : write(event)),
    stopped: () => response.end(),
  });
  await new Promise((resolve) => response.on('close', resolve));
  unsubscribe();
}
