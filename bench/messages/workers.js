import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { median } from 'simple-statistics';
import { figure } from '../kit/figures.js';
import { nextEvent, nowMs, repeat } from '../kit/timing.js';
import { residentMb } from '../kit/usage.js';
import { timeResult } from '../quorum/targets.js';
import { startDaemons, withScratch } from './hosts.js';

const WORKER = fileURLToPath(new URL('./worker-process.js', import.meta.url));

function excessResult(name, turns, field, limit, unit) {
  const [ours, bare] = [0, 1].map((side) => median(turns.map((turn) => turn[side][field])));
  return { name, value: ours - bare, limit, unit, note: `${figure(ours)} against ${figure(bare)}${unit}` };
}

export const workers = (trials) =>
  withScratch(async (scratch) => {
    const daemons = await startDaemons(scratch, 3, { quorum: { voters: ['n1', 'n2', 'n3'] } });
    const heard = (child) => nextEvent(child, 'message', 'a worker');
    const start = async (...args) => {
      const startMs = nowMs();
      const child = scratch.spawn(process.execPath, [WORKER, ...args], {
        stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      });
      return { child, tookMs: (await heard(child)).atMs - startMs };
    };

    // Each owner's heir is on the next host, so every voter has its turn at both.
    let owner = (await start(daemons[0].config)).child;
    let turn = 0;
    owner.send('run');
    await heard(owner);
    const takeovers = await repeat(3 * trials, async () => {
      const { child: heir } = await start(daemons[++turn % 3].config);
      heir.send('run');
      await sleep(500 + 1000 * Math.random());
      const killedAtMs = nowMs();
      owner.kill('SIGKILL');
      owner = heir;
      return (await heard(heir)).atMs - killedAtMs;
    });

    const cost = async (...args) => {
      const { child, tookMs } = await start(...args);
      await sleep(300);
      const memoryMb = residentMb(child.pid);
      child.kill('SIGKILL');
      return { tookMs, memoryMb };
    };
    const turns = await repeat(3 * trials, async () => [await cost(daemons[0].config), await cost()]);
    return [
      timeResult('kill -9 of a worker, until its singleton runs on another host', takeovers, 50),
      excessResult('connect: start-up over bare Node', turns, 'tookMs', 50, ' ms'),
      excessResult('connect: memory over bare Node', turns, 'memoryMb', 10, ' MB'),
    ];
  });
