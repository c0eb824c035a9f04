// From kill -9 of `forge-cli lease run`, and of nothing under it, until a rival's command starts on another node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { nextEvent, timeMs, within } from '../../kit/timing.js';
import { TTL_MS } from '../../quorum/grants.js';
import { Voters } from '../../quorum/voters.js';

const CLI = fileURLToPath(new URL('../../../dist/cli.js', import.meta.url));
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

function leaseRun({ host }, script) {
  const args = ['lease', 'run', 'killed', '--config', join(host.dir, 'node.json'), '--', 'sh', '-c', script];
  return spawn(process.execPath, [CLI, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
}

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
