import { setTimeout as sleep } from 'node:timers/promises';
import { type Listing, listingText } from './listing.js';
import { print, printJson } from './output.js';
import { redraw } from './screen.js';

const REFRESH_MS = 250;

/** On a terminal, a live frame. In a pipe, or as JSON, the list again each time that something but the clock changes it. */
export async function watchMembers(list: () => Promise<Listing>, isJson = false): Promise<never> {
  for (let shown: string | undefined; ; await sleep(REFRESH_MS)) {
    const listing = await list();
    const { members } = listing;
    const essence = JSON.stringify(members.map((member) => ({ ...member, lastHeardMs: 0, phi: 0 })));
    if (process.stdout.isTTY && !isJson) redraw(listingText(listing));
    else if (essence === shown) continue;
    else if (isJson) printJson(members);
    else print(`${listingText(listing)}\n`);
    shown = essence;
  }
}
