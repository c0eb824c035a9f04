import type { TrafficCounts } from '../../protocol/core/network.js';
import type { Operations } from '../../protocol/core/operations.js';
import { internal, returns } from '../../protocol/core/schemas.js';

export const NETWORK_OPERATIONS = {
  traffic: { owner: 'network', input: internal(), result: returns<TrafficCounts>() },
  setKeys: { owner: 'network', input: internal<{ keys: readonly string[] }>(), result: returns() },
} as const satisfies Operations;
