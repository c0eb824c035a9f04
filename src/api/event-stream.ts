import type { ServerResponse } from 'node:http';
import type { NodeEvent } from '../node/events.js';
import type { ForgeNode } from '../node/handle.js';
import { printable } from '../protocol/core/text.js';

const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

/**
 * Sends a node's events until it stops, and resolves when the reader is gone. A reader that falls far behind is cut
 * off, so it knows that it missed some.
 */
export async function streamEvents(
  node: ForgeNode,
  response: ServerResponse,
  frame: (json: string) => string,
): Promise<void> {
  const write = (event: NodeEvent): void => {
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    // Escaped, since some readers, such as readline on Node 24, also end a line at U+2028.
    else response.write(frame(printable(JSON.stringify(event))));
  };
  const end = (): void => void response.end();
  node.on('event', write).on('stopped', end);
  response.flushHeaders();
  await new Promise((resolve) => response.on('close', resolve));
  node.off('event', write).off('stopped', end);
}
