import { expect } from 'vitest';
import { Gateway } from '../../dist/actors/etcd/gateway.js';
import { Keyspace } from '../../dist/actors/etcd/keyspace.js';
import type { ForgeNode } from '../../dist/index.js';
import { Etcd } from '../../lab/etcd.js';
import { hasStatus } from '../quorum/fixtures.js';
import type { Daemon } from '../support/daemon.js';
import type { Sandbox } from '../support/sandbox.js';
import { Relay } from './relay.js';

export const base64 = (text: string) => Buffer.from(text).toString('base64');

/** An etcd that ends with the sandbox. It is not started yet. */
export function etcdIn(sandbox: Sandbox) {
  const etcd = new Etcd();
  sandbox.defer(() => etcd.close());
  return etcd;
}

export function relayTo(sandbox: Sandbox, url: string) {
  const relay = new Relay(url);
  sandbox.defer(() => relay.close());
  return relay.start();
}

/** The keys of the sandbox's cluster, as a node reads and writes them. */
export function keyspaceOf(sandbox: Sandbox, endpoints: string[]) {
  return new Keyspace(new Gateway({ endpoints, electionTimeoutMs: 10_000 }), sandbox.defaults.cluster, () => undefined);
}

export function hasProblem(node: Daemon | ForgeNode, says: string | RegExp) {
  return hasStatus(node, { problems: expect.arrayContaining([expect.stringMatching(says)]) });
}

/** The token of one grant, which is released again. */
export async function tokenFrom(node: ForgeNode, name = 'job') {
  const lease = await node.acquireLease(name);
  await lease.release();
  return lease.token;
}
