import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { max, median } from 'simple-statistics';
import { until } from '../../lab/until.js';
import { nextEvent, repeat, timeMs } from '../kit/timing.js';
import { cpuMs, residentMb } from '../kit/usage.js';
import { Crowd } from './crowd.js';
import { HOLDER } from './peer.js';
import { tickTimesMs } from './tick.js';

const SETTLE_MS = 10_000;
const IDLE_MS = 10_000;
const TRIALS = 5;
/** Long enough for a view to follow a change, if one were going to. */
const AFTER_CHANGE_MS = 300;

export const STEPS = [idleWhenNew, idleWhenAged, change, exchange, pick, tick];

/** Takes a real node with so many members through each step. */
export async function measure(members, onStep) {
  const keys = [randomBytes(32).toString('base64')];
  const child = fork(new URL('./holder.js', import.meta.url), [
    JSON.stringify({ id: HOLDER, bind: '127.0.0.1:0', keys }),
  ]);
  const answer = () => nextEvent(child, 'message', 'the node');
  const ask = (question) => child.send(question) && answer();
  const target = { addr: await answer(), keys };
  const crowd = await Crowd.gather(members - 1, target);
  await until(async () => (await ask('counts')).members === members, `${members} members`);

  const figures = { members };
  for (const step of STEPS) {
    onStep(step.name);
    if ((await ask('counts')).accused > 0) throw new Error('The node suspected a member. Is the machine overloaded?');
    Object.assign(figures, await step({ members, crowd, target, ask, pid: child.pid }));
  }
  crowd.disperse();
  child.kill();
  return figures;
}

async function idleWhenNew({ pid }) {
  return { newCpu: await idleCpu(pid), newMemory: residentMb(pid) };
}

async function idleWhenAged({ crowd, pid }) {
  await crowd.age();
  return { agedCpu: await idleCpu(pid), agedMemory: residentMb(pid) };
}

async function idleCpu(pid) {
  await sleep(SETTLE_MS);
  const beforeMs = cpuMs(pid);
  const spanMs = await timeMs(() => sleep(IDLE_MS));
  return (1000 * (cpuMs(pid) - beforeMs)) / spanMs;
}

async function change({ crowd }) {
  const trials = await repeat(3 * TRIALS, async () => {
    const bytesBefore = crowd.recordBytes;
    const ms = await timeMs(() => crowd.changeOne());
    await sleep(AFTER_CHANGE_MS);
    return { ms, bytes: crowd.recordBytes - bytesBefore };
  });
  return { changeMs: median(trials.map(({ ms }) => ms)), changeBytes: max(trials.map(({ bytes }) => bytes)) };
}

async function exchange({ crowd, target }) {
  const watcher = new Worker(new URL('./watcher.js', import.meta.url), { workerData: target });
  const nextAnswer = () => nextEvent(watcher, 'message', 'the answer to a ping');
  await repeat(20, nextAnswer); // to warm up
  const roundTripsMs = [];
  watcher.on('message', (ms) => roundTripsMs.push(ms));

  const readMs = median(await repeat(TRIALS, () => timeMs(() => crowd.offerView())));
  const bytesBefore = crowd.recordBytes;
  const writeMs = median(await repeat(TRIALS, () => timeMs(() => crowd.askForView())));
  await nextAnswer();
  await watcher.terminate();
  return {
    readMs,
    writeMs,
    viewKb: (crowd.recordBytes - bytesBefore) / TRIALS / 1000,
    heartbeatDelayMs: max(roundTripsMs),
  };
}

async function pick({ ask }) {
  return { pickMs: median(await repeat(TRIALS, () => ask('pickMs'))) };
}

function tick({ members }) {
  return { tickMs: median(tickTimesMs(members, 10 * TRIALS)) };
}
