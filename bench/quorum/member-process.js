// A program that embeds a node, and claims leases when it is told to.
import { startNode } from '../../dist/index.js';
import { serve } from '../kit/remote.js';
import { inLanes } from '../kit/timing.js';
import { AT_ONCE, hundredPairsMs } from './grants.js';

let node;
const leases = [];
let rejected = 0;

serve({
  async start(config) {
    node = await startNode(config);
  },
  stop: () => node.stop(),
  hundredPairsMs: () => hundredPairsMs(node),
  async hold(names) {
    await inLanes(AT_ONCE, async () => {
      while (names.length > 0) leases.push(await node.acquireLease(names.pop()));
    });
  },
  wait(name, count) {
    for (let claim = 0; claim < count; claim++) {
      node.acquireLease(name).then(
        (lease) => leases.push(lease),
        () => rejected++,
      );
    }
  },
  granted: () => leases.length,
  lost: () => rejected + leases.filter((lease) => !lease.isValid()).length,
});
