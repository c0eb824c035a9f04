import type { ActorDefinition } from './runtime/platform.js';

export const ACTORS = {
  network: { name: 'network', module: 'network/actor' },
  membership: { name: 'membership', module: 'membership/actor' },
  raft: { name: 'raft', module: 'quorum/raft/actor' },
  store: { name: 'store', module: 'quorum/raft/store-actor' },
  etcd: { name: 'etcd', module: 'quorum/etcd/actor' },
} as const satisfies Record<string, ActorDefinition>;
