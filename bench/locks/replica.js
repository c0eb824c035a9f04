// One replica that wants the job, or that only times locks. It tells of each step at once, so that kill -9 loses none.
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from 'simple-statistics';
import { nowMs } from '../kit/timing.js';
import { pairTimesMs } from '../quorum/grants.js';
import { CLIENTS } from './clients.js';
import { STEP_MS } from './steps.js';

const { client: kind, timeForMs, ...settings } = JSON.parse(process.argv[2]);
const client = await CLIENTS[kind](settings);
const say = (news) => console.log(JSON.stringify(news));
let tenures = 0;

async function job(mayStep) {
  const tenure = `${process.pid}.${++tenures}`;
  for (; mayStep(); await sleep(STEP_MS)) say({ tenure, atMs: nowMs() });
}

if (timeForMs) {
  await pairTimesMs(client, 2 * timeForMs);
  say({ pairMs: median(await pairTimesMs(client, timeForMs)) });
} else {
  const stopping = new AbortController();
  process.on('SIGTERM', () => stopping.abort());
  const kept = client.keep(job, stopping.signal);
  say({ isReady: true });
  await kept;
  process.exit();
}
