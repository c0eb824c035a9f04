// The quorum on a real PostgreSQL and a real three-member etcd, with default settings, beside each store's own writes.
import { ETCD_TOOLS } from '../lab/etcd.js';
import { POSTGRES_TOOLS } from '../lab/postgres.js';
import { SLOW_FLUSH_TOOLS } from '../lab/slow-flush.js';
import { describeMachine } from './kit/figures.js';
import { exitWithoutTools } from './kit/lab.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { targetTable } from './quorum/targets.js';
import { Voters } from './quorum/voters.js';
import { MEASURES } from './store/measures.js';
import { STORES } from './store/stores.js';

const { quick, json } = quickAndJson('bench:store', 'one trial of each');
exitWithoutTools({ ...ETCD_TOOLS, ...POSTGRES_TOOLS, ...SLOW_FLUSH_TOOLS });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const results = [];
await withProgress(Object.keys(STORES).length * MEASURES.length, async (bar) => {
  for (const [name, withStore] of Object.entries(STORES)) {
    bar.update({ step: name });
    await withStore((store) =>
      Voters.run(
        async (cluster) => {
          for (const measure of MEASURES) {
            for (const result of await measure(cluster, store, quick ? 1 : 5))
              results.push({ ...result, name: `${name}: ${result.name}` });
            bar.increment();
          }
        },
        { quorum: store.quorum, memberIds: ['x'] },
      ),
    );
  }
});
console.log(json ? JSON.stringify({ machine: describeMachine(), results }) : targetTable(results));
