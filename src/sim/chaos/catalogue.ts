import { membershipChaos } from './membership-chaos.js';
import { quorumChaos } from './quorum-chaos.js';

export const CHAOS = { chaos: membershipChaos, 'quorum-chaos': quorumChaos };

export type ChaosName = keyof typeof CHAOS;

export function replayCommand(name: ChaosName, seed: number): string {
  return `forge-cli simulate --scenario ${name} --seed ${seed} --trace`;
}
