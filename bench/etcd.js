// How soon a released lease reaches a waiting rival, on a real three-member etcd with default timings.
import { cpus, loadavg, release } from 'node:os';
import { basename } from 'node:path';
import { program } from 'commander';
import { max, median, quantile } from 'simple-statistics';
import { startNode } from '../dist/index.js';
import { Etcd } from '../lab/etcd.js';
import { releaseToRivalMs } from './quorum/measures.js';

const TARGET_MS = 100;

const { quick, json } = program
  .name('npm run bench:etcd --')
  .option('--quick', 'fewer trials')
  .option('--json', 'print JSON, with every trial')
  .parse()
  .opts();

const etcd = new Etcd();
const members = [];
const values = [];
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => etcd.close().then(() => process.exit(1)));
try {
  const { endpoints } = await etcd.start();
  const settings = { cluster: basename(etcd.dir), bind: '127.0.0.1:0', quorum: { etcd: endpoints } };
  for (const id of ['a', 'b'])
    members.push(await startNode({ ...settings, id, seeds: members.map(({ addr }) => addr) }));
  while (values.length < (quick ? 20 : 100)) values.push(await releaseToRivalMs({ members }));
} finally {
  await Promise.all(members.map((member) => member.stop()));
  await etcd.close();
}

const machine = `${cpus().length} × ${cpus()[0].model}, kernel ${release()}, Node ${process.version}, load ${loadavg()[1]}`;
const [middle, p95, worst] = [median(values), quantile(values, 0.95), max(values)].map(Math.round);
const figures = `median ${middle} ms of ${values.length}, 95th percentile ${p95} ms, worst ${worst} ms`;
const verdict = `The target of ${TARGET_MS} ms is ${median(values) <= TARGET_MS ? 'met' : 'MISSED'}.`;
console.log(
  json
    ? JSON.stringify({ machine, medianMs: median(values), targetMs: TARGET_MS, values })
    : `From a release to a waiting rival: ${figures}. ${verdict}\n\n${machine}`,
);
