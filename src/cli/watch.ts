import { setTimeout as sleep } from 'node:timers/promises';
import type { Member } from '../protocol/membership/listing.js';
import { print, printJson } from './output.js';
import { redraw } from './screen.js';

const REFRESH_MS = 250;

/** On a terminal, a live frame. In a pipe, or as JSON, the list again each time that something but the clock changes it. */
export async function watchMembers(
  list: () => Promise<Member[]>,
  render: (members: Member[]) => string,
  isJson = false,
): Promise<never> {
  for (let shown: string | undefined; ; await sleep(REFRESH_MS)) {
    const members = await list();
    const essence = JSON.stringify(members.map((member) => ({ ...member, lastHeardMs: 0, phi: 0 })));
    if (process.stdout.isTTY && !isJson) redraw(render(members));
    else if (essence === shown) continue;
    else if (isJson) printJson(members);
    else print(`${render(members)}\n`);
    shown = essence;
  }
}
