// A program with a node, embedded or connected. It holds work, or times features, when it is told to.
import { connect, startNode } from '../../dist/index.js';
import { serve } from '../kit/remote.js';
import { inLanes } from '../kit/timing.js';
import { AT_ONCE } from '../quorum/grants.js';
import { FEATURES } from './features.js';
import { sample } from './sample.js';

let node;
let rooms;

serve({
  async start(config) {
    node = await startNode(config);
    node.handle('echo', (body) => body);
    return { id: node.id, addr: node.addr, httpAddr: node.httpAddr };
  },
  async connect(dataDir) {
    node = await connect({ dataDir });
  },
  /** The group of shards holds one of the leases. */
  async hold({ leases, shards }) {
    const names = Array.from({ length: leases - 1 }, (_, index) => `held-${index}`);
    rooms = node.shards('rooms', { count: shards, handle: (body) => body });
    await rooms.ready();
    await inLanes(AT_ONCE, async () => {
      while (names.length > 0) await node.acquireLease(names.pop());
    });
  },
  async census() {
    const [members, roster, leases, groups] = await Promise.all([
      node.members(),
      ...[node.quorum.roster(), node.quorum.leases(), node.quorum.groups('rooms')],
    ]);
    return {
      members: members.filter(({ status }) => status === 'ALIVE').length,
      roster: roster.members.length,
      leases: leases.filter(({ name }) => name.startsWith('held-')).length + 1,
      shards: groups[0].count - groups[0].unowned.length,
    };
  },
  async time(name, sizes, runs) {
    const { setUp, call } = FEATURES[name];
    const state = (await setUp?.(node, sizes)) ?? sizes;
    try {
      return await sample(() => call(node, state), runs);
    } finally {
      await state.stop?.();
    }
  },
});
