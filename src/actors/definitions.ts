import type { ActorDefinition } from './runtime/platform.js';

export const ACTORS = {
  network: { name: 'network', module: 'network/actor' },
  membership: { name: 'membership', module: 'membership/actor' },
  store: { name: 'store', module: 'quorum/raft/store-actor' },
} as const satisfies Record<string, ActorDefinition>;
