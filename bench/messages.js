// Messages beside node:https and Serf, and what a connected worker costs. All on loopback, with a key and default settings.
import { Option, program } from 'commander';
import { SERF_TOOLS } from '../lab/serf.js';
import { describeMachine } from './kit/figures.js';
import { exitWithoutTools } from './kit/lab.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { broadcasts } from './messages/broadcasts.js';
import { requests } from './messages/requests.js';
import { workers } from './messages/workers.js';
import { targetTable } from './quorum/targets.js';

const MEASURES = { requests, broadcasts, workers };

program.addOption(new Option('--only <measure>', 'one part').choices(Object.keys(MEASURES)));
const { quick, json, only } = quickAndJson('bench:messages', 'fewer trials');
const names = only ? [only] : Object.keys(MEASURES);
exitWithoutTools({ openssl: 'openssl', ...(names.includes('broadcasts') && SERF_TOOLS) });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const results = [];
await withProgress(names.length, async (bar) => {
  for (const name of names) {
    bar.update({ step: name });
    results.push(...(await MEASURES[name](quick ? 2 : 7)));
    bar.increment();
  }
});
console.log(json ? JSON.stringify({ machine: describeMachine(), results }) : targetTable(results));
