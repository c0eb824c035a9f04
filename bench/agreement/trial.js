import { sum } from 'simple-statistics';
import { names } from '../../lab/cluster.js';

const STEADY_MS = 15_000;
const IDLE_MS = 10_000;
const BETWEEN_FAULTS_MS = 5000;
const LOSS_MS = 20_000;

export const MEASURES = {
  joinMs: 'Join, to whole (ms)',
  tagMs: 'Tag change, to everywhere (ms)',
  crashDeadMs: 'kill -9, to DEAD everywhere (ms)',
  silentSuspectMs: 'Silent host loss, to SUSPECT everywhere (ms)',
  silentDeadMs: 'Silent host loss, to DEAD everywhere (ms)',
  resumeMs: 'SIGCONT, to ALIVE everywhere (ms)',
  healMs: 'Healed partition, to whole (ms)',
  suspicionsAt10: 'Suspicions at 10% loss (per node-hour)',
  suspicionsAt30: 'Suspicions at 30% loss (per node-hour)',
  deathsUnderLoss: 'Members declared DEAD under loss',
  idlePackets: 'Idle packets sent (per node-second)',
  idleBytes: 'Idle bytes sent (per node-second)',
};

/** One cluster goes through each fault in turn. Returns a figure for each of `MEASURES`. */
export async function runTrial(stage, nodes, onStep) {
  const figures = {};
  await stage.cluster.startAll(nodes - 1);
  for (const step of STEPS) {
    onStep(step.name);
    await untilWhole(stage);
    await stage.runFor(step === idle ? STEADY_MS : BETWEEN_FAULTS_MS);
    stage.cluster.record();
    Object.assign(figures, await step(stage, names(nodes)));
  }
  return figures;
}

export const STEPS = [join, idle, tag, silentLoss, crash, pause, partition, loss];

async function join(stage, hosts) {
  await stage.cluster.start(hosts.at(-1));
  const readyAtMs = stage.cluster.sightings.find(({ by }) => by === hosts.at(-1)).atMs;
  return { joinMs: (await untilWhole(stage)) - readyAtMs };
}

async function idle(stage, hosts) {
  const [before, startMs] = [stage.sent(), stage.nowMs()];
  await stage.runFor(IDLE_MS);
  const [after, nodeSeconds] = [stage.sent(), (hosts.length * (stage.nowMs() - startMs)) / 1000];
  const rate = (unit) => sum(after.map((sent, host) => sent[unit] - before[host][unit])) / nodeSeconds;
  return { idlePackets: rate('packets'), idleBytes: rate('bytes') };
}

async function tag(stage, hosts) {
  const isTagged = ({ tags }) => tags.zone === 'b';
  await stage.tag('n2', 'zone', 'b');
  const taggedAtMs = await untilSeen(stage, ['n2'], 'n2', isTagged);
  return { tagMs: (await untilSeen(stage, hosts, 'n2', isTagged)) - taggedAtMs };
}

async function silentLoss(stage, hosts) {
  const others = hosts.filter((host) => host !== 'n3');
  const poweredOff = stage.powerOff('n3');
  const startMs = stage.nowMs();
  await poweredOff;
  const suspectAtMs = await untilSeen(stage, others, 'n3', ({ status }) => status !== 'ALIVE');
  const deadAtMs = await untilSeen(stage, others, 'n3', ({ status }) => status === 'DEAD');
  stage.heal();
  await stage.cluster.start('n3');
  return { silentSuspectMs: suspectAtMs - startMs, silentDeadMs: deadAtMs - startMs };
}

async function crash(stage, hosts) {
  const others = hosts.filter((host) => host !== 'n4');
  const startMs = stage.nowMs();
  await stage.cluster.kill('n4');
  const deadAtMs = await untilSeen(stage, others, 'n4', ({ status }) => status === 'DEAD');
  await stage.cluster.start('n4');
  return { crashDeadMs: deadAtMs - startMs };
}

async function pause(stage) {
  stage.cluster.pause('n2');
  await stage.until(() => stage.cluster.allHold('n2', 'DEAD'), 'n2 being DEAD');
  const startMs = stage.nowMs();
  stage.cluster.resume('n2');
  return { resumeMs: (await untilWhole(stage)) - startMs };
}

async function partition(stage, hosts) {
  const [side, otherSide] = [hosts.slice(0, hosts.length >> 1), hosts.slice(hosts.length >> 1)];
  const isBuried = (ids, observers) => observers.every((by) => ids.every((id) => stage.statusOf(id, by) === 'DEAD'));
  stage.split(side, otherSide);
  await stage.until(() => isBuried(side, otherSide) && isBuried(otherSide, side), 'each side burying the other');
  stage.heal();
  const startMs = stage.nowMs();
  return { healMs: (await untilWhole(stage)) - startMs };
}

async function loss(stage, hosts) {
  // One suspicion is one member at one incarnation, however many nodes hear of it.
  const count = (status) => {
    const changes = stage.cluster.changes().filter((change) => change.status === status);
    return new Set(changes.map(({ id, incarnation }) => `${id} ${incarnation}`)).size;
  };
  const figures = { deathsUnderLoss: 0 };
  for (const percent of [10, 30]) {
    stage.cluster.record();
    stage.setLoss(percent / 100);
    await stage.runFor(LOSS_MS);
    figures[`suspicionsAt${percent}`] = count('SUSPECT') / ((hosts.length * LOSS_MS) / 3_600_000);
    figures.deathsUnderLoss += count('DEAD');
  }
  return figures;
}

/** Resolves to the time of the change that made it so. */
async function untilWhole(stage) {
  await stage.until(() => stage.cluster.isWhole(), 'a whole cluster');
  return Math.max(...stage.cluster.sightings.filter(({ event }) => event.event === 'member').map(({ atMs }) => atMs));
}

/** Resolves to the time at which the last of the observers first logged such a change of the member. */
async function untilSeen(stage, observers, id, fits) {
  const firstBy = (host) =>
    stage.cluster.sightings.find(
      ({ by, event }) => by === host && event.event === 'member' && event.id === id && fits(event),
    );
  await stage.until(() => observers.every(firstBy), `the news of ${id} spreading`);
  return Math.max(...observers.map((host) => firstBy(host).atMs));
}
