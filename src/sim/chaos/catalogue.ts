import { membershipChaos } from './membership-chaos.js';
import { messageChaos } from './message-chaos.js';
import { quorumChaos } from './quorum-chaos.js';
import type { ChaosResult } from './run.js';
import { workChaos } from './work-chaos.js';

export const CHAOS = {
  chaos: membershipChaos,
  'quorum-chaos': quorumChaos,
  'store-chaos': (seed: number, keepsTrace = false): ChaosResult => quorumChaos(seed, keepsTrace, true),
  'work-chaos': workChaos,
  'message-chaos': messageChaos,
};

export type ChaosName = keyof typeof CHAOS;

export function replayCommand(name: ChaosName, seed: number): string {
  return `forge-cli simulate --scenario ${name} --seed ${seed} --trace`;
}
