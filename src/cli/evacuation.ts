import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../api/client.js';
import type { Holdings } from '../api/operations.js';
import { ForgeError } from '../protocol/core/errors.js';
import { listed, quote } from '../protocol/core/text.js';
import { PASSING } from '../protocol/leases/holder.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';

const POLL_MS = 50;
/** Long enough for the cordon to reach the leader, and for a cordoned leader to hand over. */
const STUCK_MS = 3000;

/** Waits until a cordoned member's singletons, schedules and shards have left it. Returns the leases that it still holds. */
export async function awaitEvacuation(node: Client, id: string, timeoutMs: number): Promise<readonly LeaseInfo[]> {
  const startMs = performance.now();
  let movedAtMs = startMs;
  for (;;) {
    const holdings = await node.call('holdings', { id }).catch((error: ForgeError) => {
      if (error.code === 'QUORUM_OFF') return { leases: [], shards: [] };
      throw PASSING.includes(error.code)
        ? new ForgeError(error.code, `${quote(id)} is cordoned, but its work cannot be followed. ${error.message}`)
        : error;
    });
    const left = workIn(holdings);
    const nowMs = performance.now();
    if (left.length === 0) return holdings.leases;
    if (holdings.leases.some(({ ending }) => ending) || holdings.shards.some(({ moving }) => moving.length > 0))
      movedAtMs = nowMs;
    const state = `${quote(id)} is cordoned, but still runs ${listed(left)}`;
    if (nowMs - movedAtMs > STUCK_MS)
      throw new ForgeError(
        'NO_SUCCESSOR',
        `${state}, since no other member can take that over. Start it on one, or stop it here.`,
      );
    if (nowMs - startMs > timeoutMs)
      throw new ForgeError('TIMEOUT', `${state} after ${timeoutMs} ms. Run this again, or raise --timeout.`);
    await sleep(POLL_MS);
  }
}

function workIn({ leases, shards }: Holdings): string[] {
  return [
    ...leases.flatMap(({ name, kind }) => (kind ? `the ${kind} ${quote(name)}` : [])),
    ...shards.map(({ group, shards: { length } }) => `${length} of the shards of ${quote(group)}`),
  ];
}
