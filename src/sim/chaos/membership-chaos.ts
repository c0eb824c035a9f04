import { Cluster } from '../cluster.js';
import { between } from '../seeded.js';
import { FAULTS, Violation } from './faults.js';
import { MembershipCheckers } from './membership-checkers.js';
import { type ChaosResult, ChaosRun } from './run.js';

const FAULTS_MS = 30_000;
const CONVERGENCE_LIMIT_MS = 45_000;
const QUIET_MS = 3000;
const MAX_DRIFT = 0.02;

/** Strikes a small cluster with a seeded mix of faults while checkers watch, then heals it and demands one view. */
export function membershipChaos(seed: number, keepsTrace = false): ChaosResult {
  // One run in four reaps within its faults.
  const cluster = new Cluster({ seed, settings: seed % 4 === 0 ? { reapAfterMs: 8000 } : {} });
  const { random } = cluster;
  const run = new ChaosRun(cluster, keepsTrace);
  const checkers = new MembershipCheckers(cluster);

  return run.play(seed, () => {
    const size = 2 + Math.floor(random() * (random() < 0.1 ? 14 : 7));
    for (let n = 1; n <= size; n++) cluster.start(`n${n}`, { drift: between(random, -MAX_DRIFT, MAX_DRIFT) });
    cluster.runFor(between(random, 0, 6000));
    run.strikeFor(FAULTS_MS, Object.values(FAULTS), () => {
      checkers.noteTrouble();
      checkers.checkEventsAddUp();
    });

    let agreedSinceMs = Infinity;
    const staysAgreed = (): boolean => {
      agreedSinceMs = checkers.disagreement() ? Infinity : Math.min(agreedSinceMs, cluster.clock.nowMs);
      return cluster.clock.nowMs - agreedSinceMs >= QUIET_MS;
    };
    cluster.timeUntil(staysAgreed, CONVERGENCE_LIMIT_MS, 500);
    const disagreement = checkers.disagreement();
    if (disagreement) throw new Violation('all views agree after healing', disagreement);
    checkers.checkEventsAddUp();
    const halted = cluster.nodes.find(({ failure }) => failure);
    if (halted) throw new Violation('no node stops itself', `${halted.host}: ${halted.failure?.message}`);
  });
}
