import { byteLength } from './text.js';

export function chunksOf<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

const PAGE_BYTES = 48 * 1024;

/** As many items from `start` on as fit in one message. */
export function pageFrom<Item>(items: readonly Item[], start: number, maxBytes = PAGE_BYTES): Item[] {
  let end = start + 1;
  // The last one is never measured, since any one more fits.
  for (let bytes = 0; end < items.length; end++) {
    bytes += byteLength(JSON.stringify(items[end - 1]));
    if (bytes >= maxBytes) break;
  }
  return items.slice(start, end);
}
