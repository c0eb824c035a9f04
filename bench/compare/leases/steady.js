// Clusters that are warm, and have no fault.
import { setTimeout as sleep } from 'node:timers/promises';
import { mean, median, quantile } from 'simple-statistics';
import { withSlowFlush } from '../../../lab/slow-flush.js';
import { cpuPercents } from '../../kit/usage.js';
import { AT_ONCE, pairTimesMs, releaseToRivalMs, restMs, timeToGrantMs } from '../../quorum/grants.js';
import { STEADY_MS } from '../membership.js';
import { withEtcdClient } from '../rivals/etcd.js';
import { lockClient } from '../rivals/etcd-lock.js';
import { withFloor } from './floor.js';
import { alternate, WARM_UP_MS, withClients, withClusters } from './sides.js';

const TRIAL_MS = 2000;
const IDLE_TRIAL_MS = 5000;
const FLUSH_MS = 2;

/** `figuresOf` gets the time of each grant and release in a trial, and the trial's length. */
const timePairs = ({ trials, report, lanes, wrapper }, figuresOf) =>
  withClients(
    (clients) => {
      const warmUp = (client) => pairTimesMs(client, WARM_UP_MS, lanes);
      return alternate(clients, { trials, report, warmUp }, async (client) => {
        const startMs = performance.now();
        return figuresOf(await pairTimesMs(client, TRIAL_MS, lanes), performance.now() - startMs);
      });
    },
    { wrapper },
  );

export const lease = (trials, report) =>
  timePairs({ trials, report }, (timesMs) => ({ lease: median(timesMs), leaseP99: quantile(timesMs, 0.99) }));

export const floor = (trials, report) =>
  withFloor((ours) =>
    withClients(({ theirs }) => {
      const warmUp = (client) => pairTimesMs(client, WARM_UP_MS);
      const measure = async (client) => ({ floor: median(await pairTimesMs(client, TRIAL_MS)) });
      return alternate({ ours, theirs }, { trials, report, warmUp }, measure);
    }),
  );

export const throughput = (trials, report) =>
  timePairs({ trials, report, lanes: AT_ONCE }, ({ length }, tookMs) => ({ throughput: (1000 * length) / tookMs }));

export const slowDisk = (trials, report) =>
  withSlowFlush(FLUSH_MS, (wrapper) =>
    timePairs({ trials, report, wrapper }, (timesMs) => ({ slowDisk: median(timesMs) })),
  );

/** Its floor is one grant after the same rest. */
export const release = (trials, report) =>
  withFloor((bare) =>
    withClusters(async (voters, etcd) => {
      const leader = await etcd.leader();
      const newLocker = () => withEtcdClient(leader, ({ leaseId }) => lockClient(leader.url, leaseId));
      const lockers = [await newLocker(), await newLocker()];
      const warmUp = async (pair) => {
        const endMs = performance.now() + WARM_UP_MS;
        while (performance.now() < endMs) await releaseToRivalMs(pair, 1);
      };
      const floorMs = () => sleep(restMs()).then(() => timeToGrantMs(() => bare.acquireLease('released')));
      try {
        await pairTimesMs(bare, WARM_UP_MS);
        await alternate({ ours: voters.members, theirs: lockers }, { trials, report, warmUp }, async (pair) => {
          const release = await releaseToRivalMs(pair);
          return { release, releaseFloor: pair === lockers ? release : await floorMs() };
        });
      } finally {
        for (const locker of lockers) locker.close();
      }
    }),
  );

/** Neither side has a client, and both are read over the same seconds. */
export const idleVoter = (trials, report) =>
  withClusters(
    async (voters, etcd) => {
      const measure = async (side, servers) => {
        const pids = servers.map(({ pid }) => pid);
        report(side, { idleVoter: mean(await cpuPercents(pids, IDLE_TRIAL_MS)) });
      };
      await sleep(STEADY_MS);
      for (let trial = 0; trial < trials; trial++) {
        await Promise.all([measure('ours', voters.daemons), measure('theirs', etcd.members)]);
      }
    },
    { memberIds: [] },
  );
