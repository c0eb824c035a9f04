// Questions to the quorum, through a daemon or an embedded node alike.
import { expect } from 'vitest';
import { claimThrough } from '../../dist/cli/command-session.js';
import type { ForgeNode } from '../../dist/index.js';
import type { Daemon } from './daemon.js';
import { eventually } from './eventually.js';

type Node = Daemon | ForgeNode;

/** The longest ttl there is by default, for a lease that must end only by being released. */
export const LONG = { ttlMs: 60_000 };

function ask(node: Node, question: 'status' | 'roster' | 'leases') {
  return 'control' in node ? node.control.call(question) : node.quorum[question]();
}

export function hasStatus(node: Node, fields: object) {
  return eventually(async () => expect(await ask(node, 'status')).toMatchObject(fields));
}

export function hasProblem(node: Node, says: string | RegExp) {
  return hasStatus(node, { problems: expect.arrayContaining([expect.stringMatching(says)]) });
}

export async function rosterOf(node: Node) {
  return (await ask(node, 'roster')).members.map(({ id }) => id);
}

export function hasRoster(node: Node, ids: string[]) {
  return eventually(async () => expect(await rosterOf(node)).toEqual(ids));
}

/** Asks until a leader answers, since a busy machine may bring on an election at any time. */
export function leasesOf(node: Node) {
  return eventually(() => ask(node, 'leases'));
}

export async function acquireThrough({ control, sandbox }: Daemon, name: string, options = {}) {
  const claim = await claimThrough(control, name, options);
  sandbox.defer(() => claim.release());
  return claim.granted;
}

/** The token of one grant, which is released again. */
export async function nextToken(node: Node) {
  const lease = await ('control' in node ? acquireThrough(node, 'job') : node.acquireLease('job'));
  await lease.release();
  return lease.token;
}
