// One instance of a sharded service. It reports when each shard's work begins and ends, on the clock that all processes share.
import { once } from 'node:events';
import { startNode } from '../../dist/index.js';

const { config, group } = JSON.parse(process.argv[2]);
const node = await startNode(config);
const marks = [];
const mark = (what, shard) => marks.push({ what, shard, atMs: Number(process.hrtime.bigint()) / 1e6 });
const report = (done) => process.send({ marks: marks.splice(0) }, done);

if (group) {
  node.shards('rooms', {
    ...group,
    async run({ shard, signal }) {
      mark('began', shard);
      await once(signal, 'abort');
      mark('ended', shard);
    },
  });
}
setInterval(() => marks.length > 0 && report(), 200);
process.on('disconnect', () => process.exit(1));
process.on('SIGTERM', () => node.stop().then(() => report(() => process.exit())));
process.on('message', ({ name, id }) => node[name](id));
node.on('leader', ({ leader }) => process.send({ leader }));
process.send({ addr: node.addr });
