// One of three daemons leads, and a fourth member asks for the leases.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { max, median, sum } from 'simple-statistics';
import { until } from '../../lab/until.js';
import { alternate, WARM_UP_MS } from '../compare/leases/sides.js';
import { figure } from '../kit/figures.js';
import { inLanes, repeat, timeMs } from '../kit/timing.js';
import { AT_ONCE, pairTimesMs, TTL_MS, timeToGrantMs } from '../quorum/grants.js';
import { timeResult } from '../quorum/targets.js';
import { rest } from '../quorum/voters.js';

const TRIAL_MS = 2000;
const HELD = 100;
const MANY = 10_000;

/** Any member may come to lead, and one that does saves itself a hop. */
async function leadingDaemon(cluster) {
  const [member] = cluster.members;
  await until(
    () =>
      member.quorum.transfer('n1').then(
        () => true,
        () => false,
      ),
    'a transfer',
  );
  return cluster.leader();
}

/** `figureOf` gets the time of each grant and release in a trial. */
const besideTwoWrites = (name, lanes, limit, figureOf) => async (cluster, store, trials) => {
  await leadingDaemon(cluster);
  const values = { ours: [], theirs: [] };
  const report = (side, value) => values[side].push(value);
  const warmUp = (client) => pairTimesMs(client, WARM_UP_MS, lanes);
  const sides = { ours: cluster.members[0], theirs: store.client };
  await alternate(sides, { trials, report, warmUp }, async (client) =>
    figureOf(await pairTimesMs(client, TRIAL_MS, lanes)),
  );
  const [ours, theirs] = [median(values.ours), median(values.theirs)];
  return [
    { name, value: ours / theirs, limit, unit: '×', note: `${figure(ours)} ms against ${figure(theirs)} ms`, values },
  ];
};

const afterLeader = (name, limitMs, strike) => async (cluster, _, trials) => {
  const values = await repeat(2 * trials, async () => {
    const leader = await leadingDaemon(cluster);
    await rest();
    const tookMs = await strike(leader, cluster.members[0]);
    await leader.exited;
    await cluster.start(leader.id);
    return tookMs;
  });
  return [timeResult(name, values, limitMs)];
};

const crash = (leader, member) =>
  timeToGrantMs(() => leader.end('SIGKILL').then(() => member.acquireLease('failover')));

async function crashUnderManyLeases(cluster, _, trials) {
  const [member] = cluster.members;
  const leases = [];
  await inLanes(AT_ONCE, async () => {
    while (leases.length < MANY - AT_ONCE) leases.push(await member.acquireLease(randomUUID()));
  });
  const name = 'the same with nearly 10,000 leases held';
  const results = await afterLeader(name, 500, crash)(cluster, _, trials);
  const lost = leases.filter((lease) => !lease.isValid()).length;
  await Promise.all(leases.map((lease) => lease.release()));
  return [...results, { name: 'of those, leases lost', value: lost, limit: 0, unit: '', note: '', values: [lost] }];
}

async function restartOfStore(cluster, store, trials) {
  const outagesMs = [];
  const lost = await repeat(trials, async () => {
    await leadingDaemon(cluster);
    const leases = await Promise.all(
      Array.from({ length: HELD }, (_, n) => cluster.members[0].acquireLease(`held ${n}`)),
    );
    await rest();
    outagesMs.push(await timeMs(store.restart));
    await sleep(TTL_MS);
    const count = leases.filter((lease) => !lease.isValid()).length;
    await Promise.all(leases.map((lease) => lease.release()));
    return count;
  });
  const note = `of ${HELD * trials}; restarts took ${figure(median(outagesMs))} ms, at worst ${figure(max(outagesMs))} ms`;
  return [{ name: 'leases lost in its restart', value: sum(lost), limit: 0, unit: '', note, values: lost }];
}

export const MEASURES = [
  besideTwoWrites('grant and release, over its own two writes', 1, 2, median),
  besideTwoWrites(`the same for each, ${AT_ONCE} at a time`, AT_ONCE, 1, ({ length }) => TRIAL_MS / length),
  afterLeader('kill -9 of the leader, to a grant', 500, crash),
  crashUnderManyLeases,
  afterLeader('SIGTERM of the leader, the longest gap', 100, async (leader, member) => {
    const asking = pairTimesMs(member, 1000);
    await sleep(100);
    leader.signal('SIGTERM');
    return max(await asking);
  }),
  restartOfStore,
];
