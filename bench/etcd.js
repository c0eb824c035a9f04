// How soon a released lease reaches a waiting rival, on a real three-member etcd with default timings.
import { basename } from 'node:path';
import { startNode } from '../dist/index.js';
import { Etcd } from '../lab/etcd.js';
import { describeMachine } from './kit/figures.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { repeat } from './kit/timing.js';
import { releaseToRivalMs } from './quorum/grants.js';
import { targetTable, timeResult } from './quorum/targets.js';

const TARGET_MS = 100;

const { quick, json } = quickAndJson('bench:etcd', 'fewer trials');
const trials = quick ? 20 : 100;

const values = await withProgress(trials, measure);
const results = [timeResult('release, to a waiting rival', values, TARGET_MS)];
console.log(json ? JSON.stringify({ machine: describeMachine(), results }) : targetTable(results));

async function measure(bar) {
  const etcd = new Etcd();
  const members = [];
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => etcd.close().then(() => process.exit(1)));
  try {
    const { endpoints } = await etcd.start();
    const settings = { cluster: basename(etcd.dir), bind: '127.0.0.1:0', quorum: { etcd: endpoints } };
    for (const id of ['a', 'b'])
      members.push(await startNode({ ...settings, id, seeds: members.map(({ addr }) => addr) }));
    bar.update({ step: 'releases' });
    return await repeat(trials, () => releaseToRivalMs(members).finally(() => bar.increment()));
  } finally {
    await Promise.all(members.map((member) => member.stop()));
    await etcd.close();
  }
}
