import { Simulation } from './testing/cluster.js';
import type { TestCluster, TestClusterOptions } from './testing/interface.js';

export type * from './testing/interface.js';

/**
 * Starts real nodes on a simulated clock, network and disk, and resolves once they have formed a cluster. The same seed and
 * the same calls give the same run.
 *
 * @example
 * const cluster = await createTestCluster({ nodes: 3, seed: 1 });
 * for (const node of cluster.nodes) node.singleton('billing', bill);
 * cluster.crash(cluster.nodes[0].id);
 * await cluster.advance(10_000);
 * await cluster.stop();
 */
export function createTestCluster(options?: TestClusterOptions): Promise<TestCluster> {
  return Simulation.form(options);
}
