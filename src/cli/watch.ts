import { setTimeout as sleep } from 'node:timers/promises';
import { type Listing, listingText } from './listing.js';
import { print, printJson } from './output.js';

const REFRESH_MS = 250;
const HOME = '\x1b[H';
const CLEAR_LINE_END = '\x1b[K';
const CLEAR_BELOW = '\x1b[J';

/** On a terminal, a live frame. In a pipe, or as JSON, the list again each time that something but the clock changes it. */
export async function watchMembers(list: () => Promise<Listing>, isJson = false): Promise<never> {
  for (let shown: string | undefined; ; await sleep(REFRESH_MS)) {
    const listing = await list();
    const { members } = listing;
    const essence = JSON.stringify([
      members.map((member) => ({ ...member, statusForMs: 0, lastHeardMs: 0, phi: 0 })),
      isJson || listing.hint,
    ]);
    if (process.stdout.isTTY && !isJson) redraw(listingText(listing));
    else if (essence === shown) continue;
    else if (isJson) printJson(members);
    else print(`${listingText(listing)}\n`);
    shown = essence;
  }
}

/** Paints over the last frame without flicker, cut to the terminal's height. */
function redraw(frame: string): void {
  const lines = frame.split('\n');
  const room = Math.max(3, (process.stdout.rows || 24) - 1);
  const shown =
    lines.length > room
      ? [...lines.slice(0, room - 2), `… ${lines.length - room + 1} more lines`, ...lines.slice(-1)]
      : lines;
  print(`${HOME}${shown.map((line) => line + CLEAR_LINE_END).join('\n')}${CLEAR_BELOW}`);
}
