import { Gateway } from '../../dist/actors/quorum/etcd/gateway.js';
import { Keyspace } from '../../dist/actors/quorum/etcd/keyspace.js';
import { Etcd } from '../../lab/etcd.js';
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
