import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { nextEvent, within } from '../kit/timing.js';
import { TTL_MS } from './grants.js';

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
/** Twice the `RestartSec` of the systemd unit in docs/operations.md. */
const RESTART_MS = 2000;

export function leaseRun({ host }, script) {
  const args = ['lease', 'run', 'job', '--config', join(host.dir, 'node.json'), '--', 'sh', '-c', script];
  return spawn(process.execPath, [CLI, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
}

/** Whether a job is stopped when its daemon gets kill -9, and is started again. The voters take turns, so some lead. */
export async function isJobLostInRestart(voters, trial) {
  await voters.leader();
  const daemon = voters.daemons[trial % voters.daemons.length];
  const run = leaseRun(daemon, 'echo; exec sleep 60');
  const exited = once(run, 'exit');
  try {
    await nextEvent(run.stdout, 'data', 'the job');
    await sleep(1000 * Math.random());
    daemon.signal('SIGKILL');
    const restarted = sleep(RESTART_MS).then(() => voters.start(daemon.id));
    await Promise.all([restarted, sleep(TTL_MS)]);
    return run.exitCode !== null;
  } finally {
    run.kill();
    await within(exited, 'lease run to end');
  }
}
