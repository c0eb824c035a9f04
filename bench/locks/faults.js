import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../kit/timing.js';
import { judge } from './steps.js';

/** Longer than any side's ttl. */
export const FAULT_MS = 12_000;
const AWAKE_MS = 2000;
/** Longer than any handover that waits for no ttl. */
const HANDOVER_MS = 250;

let lastTurn = Promise.resolve();
/** The sides run at once. They take turns at what needs the CPU, and at what is over in milliseconds. */
function alone(work) {
  const turn = lastTurn.then(work);
  lastTurn = turn.catch(() => undefined);
  return turn;
}

/** Each resolves with the steps to judge, and leaves three replicas. */
export const FAULTS = {
  async 'kill -9'(replicas) {
    const { owner } = replicas;
    await alone(() => Promise.all([replicas.end(owner, 'SIGKILL'), sleep(HANDOVER_MS)]));
    for (const endMs = nowMs() + FAULT_MS; replicas.owner === owner && nowMs() < endMs; ) await sleep(100);
    const steps = [...replicas.steps];
    await alone(() => replicas.start());
    return steps;
  },

  async SIGSTOP(replicas) {
    const { owner } = replicas;
    owner.signal('SIGSTOP');
    await sleep(FAULT_MS);
    const isTakenOver = replicas.owner !== owner;
    await alone(() => Promise.all([owner.signal('SIGCONT'), sleep(HANDOVER_MS)]));
    await sleep(AWAKE_MS);
    // A handover that had to wait for the owner to wake is none.
    const steps = isTakenOver ? [...replicas.steps] : replicas.steps.slice(0, 1);
    await replace(replicas, owner);
    return steps;
  },

  async Partition(replicas) {
    const { owner, network } = replicas;
    network.isolate(owner.host.name);
    await sleep(FAULT_MS);
    const steps = [...replicas.steps];
    network.heal();
    await replace(replicas, owner);
    return steps;
  },

  async Deploy(replicas) {
    for (const old of [...replicas.all]) {
      await alone(() => replicas.start());
      await sleep(1000);
      await alone(() => Promise.all([replicas.end(old, 'SIGTERM'), sleep(HANDOVER_MS)]));
    }
    await replicas.untilOneOwner();
    return replicas.steps;
  },
};

async function replace(replicas, old) {
  await replicas.end(old, 'SIGKILL');
  await alone(() => replicas.start());
}

/** `phase`, from 0 to 1, is how far between two renewals the fault comes. */
export async function runTrial(replicas, fault, { renewMs }, phase) {
  await replicas.untilOneOwner();
  await sleep(1000);
  await sleep((renewMs * (1 + phase) - ((nowMs() - replicas.owner.sinceMs) % renewMs)) % renewMs);
  replicas.forget();
  const [startMs, { owner }] = [nowMs(), replicas];
  const steps = await FAULTS[fault](replicas);
  const heir = steps.find(({ replica }) => replica !== owner);
  return { ...judge(steps), takeoverMs: heir ? heir.atMs - startMs : null };
}
