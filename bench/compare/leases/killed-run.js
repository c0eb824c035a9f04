// From kill -9 of `forge-cli lease run`, and of nothing under it, until a rival's command starts on another node.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { nextEvent, timeMs, within } from '../../kit/timing.js';
import { TTL_MS } from '../../quorum/grants.js';
import { leaseRun } from '../../quorum/lease-run.js';
import { Voters } from '../../quorum/voters.js';

/** Time enough for the rival to start and to queue. */
const QUEUE_MS = 1500;

export const killedRun = (trials, report) =>
  Voters.run(async (voters) => {
    for (let trial = 0; trial < trials; trial++) {
      const leader = await voters.leader();
      const followers = voters.daemons.filter((daemon) => daemon !== leader);
      report('ours', { killedRun: await killToRivalMs(followers) });
      report('theirs', { killedRun: TTL_MS });
    }
  });

async function killToRivalMs([holderNode, rivalNode]) {
  const holder = leaseRun(holderNode, 'echo; exec sleep 60');
  let rival;
  try {
    await nextEvent(holder.stdout, 'data', "the holder's command");
    rival = leaseRun(rivalNode, 'echo');
    const exited = once(rival, 'exit');
    // The random part varies how long ago the lease was renewed.
    await sleep(QUEUE_MS + (TTL_MS / 10) * Math.random());
    const tookMs = await timeMs(() => {
      holder.kill('SIGKILL');
      return nextEvent(rival.stdout, 'data', "the rival's command");
    });
    await within(exited, 'the rival to end');
    return tookMs;
  } finally {
    holder.kill('SIGKILL');
    rival?.kill('SIGKILL');
  }
}
