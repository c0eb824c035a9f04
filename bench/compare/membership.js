// The trials that forge-cluster and Serf both go through. Each resolves to a figure for one or more rows.
import { setTimeout as sleep } from 'node:timers/promises';
import { median, sum } from 'simple-statistics';
import { names } from '../../lab/cluster.js';
import { cpuMs, residentMb } from '../kit/usage.js';

/** Enough heartbeats for a failure detector to know a member's rhythm. */
export const STEADY_MS = 11_000;
const CALM_MS = 3000;
/** Five of these cover one of Serf's 30 s cycles. */
const IDLE_MS = 6000;
const PAUSE_MS = 3000;
const MIN_LOSS_MS = 10_000;
/** Five spans with no suspicion then show, with 95% confidence, fewer than 22 per node-hour. */
const LOSS_NODE_MS = 100_000;

/** These depend on the CPU, so nothing else runs meanwhile. */
export const ALONE = { idle, tag, crash };
/** These mostly wait for timers. Pauses and loss teach a detector to be patient, so they come after the silent losses. */
export const TOGETHER = { silent, pause, heal, loss };

async function idle(cluster) {
  const pids = cluster.up.map(({ pid }) => pid);
  const read = () => {
    const sent = Object.values(cluster.network.traffic()).map((host) => host.sent);
    const total = (unit) => sum(sent.map((counts) => counts[unit]));
    return { atMs: performance.now(), packets: total('packets'), bytes: total('bytes'), cpu: sum(pids.map(cpuMs)) };
  };
  const before = read();
  await sleep(IDLE_MS);
  const after = read();
  const rate = (unit) => (1000 * (after[unit] - before[unit])) / (after.atMs - before.atMs) / pids.length;
  return { cpu: rate('cpu'), packets: rate('packets'), bytes: rate('bytes'), memory: median(pids.map(residentMb)) };
}

async function tag(cluster, id) {
  const turn = String(Date.now());
  cluster.stageTags(id, { turn });
  const startMs = await rest(cluster, 500);
  cluster.node(id).signal('SIGHUP');
  return { tag: (await cluster.untilAllSee(id, (change) => cluster.product.showsTag(change, turn))) - startMs };
}

async function crash(cluster, id) {
  const startMs = await rest(cluster, CALM_MS);
  cluster.kill(id);
  const deadAtMs = await cluster.untilAllSee(id, isDead);
  await cluster.node(id).exited;
  await cluster.start(id);
  return { crash: deadAtMs - startMs };
}

async function silent(cluster, id) {
  await rest(cluster, STEADY_MS);
  const poweredOff = cluster.network.powerOff(id);
  const startMs = performance.now();
  await poweredOff;
  const deadAtMs = await cluster.untilAllSee(id, isDead);
  cluster.network.heal();
  await cluster.start(id);
  return { silent: deadAtMs - startMs };
}

async function pause(cluster, id) {
  await rest(cluster, 1000);
  cluster.pause(id);
  await sleep(PAUSE_MS);
  cluster.resume(id);
  await sleep(CALM_MS);
  return { pauseDeaths: deaths(cluster) };
}

async function heal(cluster) {
  const side = names(cluster.up.length);
  const otherSide = side.splice(side.length >> 1);
  const buries = (observers, ids) => observers.every((by) => ids.every((id) => isDead(cluster.node(by).view.get(id))));
  await rest(cluster, CALM_MS);
  cluster.network.split(side, otherSide);
  await cluster.until(() => buries(side, otherSide) && buries(otherSide, side), 'each side to bury the other');
  cluster.network.heal();
  const startMs = performance.now();
  return { heal: (await cluster.untilWhole()) - startMs };
}

/** Its trials are spans of one long loss, which is why it comes last. */
async function loss(cluster, _, trial) {
  if (trial === 0) await rest(cluster, CALM_MS);
  cluster.record();
  cluster.network.setLoss(0.3);
  const spanMs = Math.max(MIN_LOSS_MS, LOSS_NODE_MS / cluster.up.length);
  await sleep(spanMs);
  const nodeHours = (cluster.up.length * spanMs) / 3_600_000;
  return { suspicions: cluster.product.suspicions(cluster) / nodeHours, lossDeaths: deaths(cluster) };
}

/** Leaves a whole cluster alone, and resolves to the time. The random part varies where in a heartbeat a fault lands. */
async function rest(cluster, ms) {
  await cluster.untilWhole();
  await sleep(ms + 1000 * Math.random());
  cluster.record();
  return performance.now();
}

const isDead = ({ status }) => status === 'DEAD';
const deaths = (cluster) => new Set(cluster.changes({ status: 'DEAD' }).map(({ id }) => id)).size;
