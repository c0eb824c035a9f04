import { setTimeout as sleep } from 'node:timers/promises';
import { max, median } from 'simple-statistics';
import { figure } from '../kit/figures.js';
import { repeat } from '../kit/timing.js';
import { timeResult } from '../quorum/targets.js';
import { COUNT, Service } from './service.js';

const IDS = ['n1', 'n2', 'n3', 'n4'];
const TTL_MS = 5000;

const victimOf = ({ owners, leader }, isLeader) => (isLeader ? leader : owners.find((id) => id !== leader));
const gapsOf = (moves) => moves.map(({ gapMs }) => gapMs);

function plannedResults(what, trials) {
  const gaps = trials.flatMap(gapsOf);
  const note = `${gaps.length} moves in ${trials.length} trials`;
  return [
    {
      name: `unowned, ${what}: median`,
      value: median(gaps),
      limit: 20,
      unit: ' ms',
      note,
      values: trials.map((moves) => median(gapsOf(moves))),
    },
    {
      name: `unowned, ${what}: worst`,
      value: max(gaps),
      limit: 50,
      unit: ' ms',
      note,
      values: trials.map((moves) => max(gapsOf(moves))),
    },
  ];
}

/** The leader is the victim in every other trial. Each has a fresh service, so its code is as cold as it is in a deploy. */
export async function plannedMoves(quorum, trials) {
  const moves = { SIGTERM: [], cordon: [], 'a new member': [] };
  for (let trial = 0; trial < 2 * trials; trial++) {
    await Service.run({ quorum, ids: IDS }, async (service) => {
      const cordoned = victimOf(service, trial % 2);
      service.setCordoned(cordoned, true);
      moves.cordon.push(await service.settled());
      service.setCordoned(cordoned, false);
      await service.settled();
      await service.start('n5');
      moves['a new member'].push(await service.settled());
      await service.end(victimOf(service, trial % 2), 'SIGTERM');
      moves.SIGTERM.push(await service.settled());
    });
  }
  return Object.entries(moves).flatMap(([what, all]) => plannedResults(what, all));
}

export async function crashes(quorum, trials) {
  const results = [];
  let lost = 0;
  for (const [releaseOnCrash, isLeader, limitMs] of [
    [false, false, TTL_MS + 200],
    [false, true, TTL_MS + 1200],
    [true, false, 250],
    [true, true, 250],
  ]) {
    const values = await repeat(trials, async () =>
      Service.run({ quorum, ids: IDS, releaseOnCrash }, async (service) => {
        const victim = victimOf(service, isLeader);
        // Anywhere between two renewals.
        await sleep(1000 * Math.random());
        await service.end(victim, 'SIGKILL');
        const moves = await service.settled();
        lost += moves.filter(({ from }) => from !== victim).length;
        return max(gapsOf(moves));
      }),
    );
    const name = `kill -9 of ${isLeader ? 'the leader' : 'an owner'}${releaseOnCrash ? ', releaseOnCrash' : ''}, until all run`;
    results.push(timeResult(name, values, limitMs));
  }
  return [
    ...results,
    { name: 'shards that healthy owners lost', value: lost, limit: 0, unit: '', note: `in ${4 * trials} crashes` },
  ];
}

/** A voter cannot run beside its replacement, so here the voters are apart. On a store the leader is rolled too. */
export async function rollouts(quorum) {
  const results = [];
  for (const overlapMs of [1000, 8000]) {
    const ids = ['a1', 'a2', 'a3', 'a4'];
    const moves = await Service.run({ quorum, ids, bystanders: quorum.voters }, async (service) => {
      for (const id of ids) {
        await service.start(`new-${id}`);
        await sleep(overlapMs);
        await service.end(id, 'SIGTERM');
      }
      return service.settled();
    });
    const name = `moves for each shard in a rollout, ${figure(overlapMs / 1000)} s side by side`;
    results.push({ name, value: moves.length / COUNT, limit: 1.25, unit: '', note: `${moves.length} moves` });
  }
  return results;
}
