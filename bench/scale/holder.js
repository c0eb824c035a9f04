// The real node, in a process of its own so that it can be weighed. It ends with its parent.
import { startNode } from '../../dist/index.js';

const PICKS = 1000;

process.on('disconnect', () => process.exit());
const node = await startNode(JSON.parse(process.argv[2]));
const counts = { members: 0, accused: 0 };
node.on('member', ({ previous, status }) => {
  if (previous === null) counts.members++;
  if (status !== 'ALIVE') counts.accused++;
});

const answers = {
  counts: () => counts,
  pickMs() {
    const startMs = performance.now();
    for (let key = 0; key < PICKS; key++) node.pick(`key ${key}`);
    return (performance.now() - startMs) / PICKS;
  },
};
process.on('message', (question) => process.send(answers[question]()));
process.send(node.addr);
