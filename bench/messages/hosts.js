import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { median } from 'simple-statistics';
import { Daemon } from '../../lab/daemon.js';
import { until } from '../../lab/until.js';
import { figure } from '../kit/figures.js';
import { newKey } from '../quorum/voters.js';

/** Runs `work` with a folder, and with a `spawn` whose processes are gone afterwards. */
export async function withScratch(work) {
  const dir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  const children = [];
  const destroy = () => {
    for (const child of children) child.kill('SIGKILL');
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on('exit', destroy);
  try {
    return await work({ dir, spawn: (...args) => children[children.push(spawn(...args)) - 1] });
  } finally {
    process.off('exit', destroy);
    destroy();
  }
}

/** Daemons n1, n2 and so on, once they all see each other. Each is given as `connect` takes it. */
export async function startDaemons(scratch, count, settings = {}) {
  const shared = {
    cluster: basename(scratch.dir),
    bind: '127.0.0.1:0',
    keys: [newKey()],
    dataDir: 'data',
    ...settings,
  };
  const daemons = [];
  while (daemons.length < count) {
    const id = `n${daemons.length + 1}`;
    const host = { ...scratch, dir: join(scratch.dir, id) };
    const seeds = daemons.slice(0, 1).map(({ events }) => events[0].addr);
    mkdirSync(host.dir);
    daemons.push(await new Daemon(host, { ...shared, id, seeds }, () => undefined).ready());
  }
  const isWhole = () => daemons.every(({ view }) => daemons.every(({ id }) => view.get(id)?.status === 'ALIVE'));
  await until(isWhole, 'a whole cluster');
  return daemons.map(({ host }) => ({ config: join(host.dir, 'node.json') }));
}

/** Our time over the rival's, from the medians of trials that took turns. */
export function ratioResult(name, { ours, theirs }, limit, describe) {
  const note = `${describe(median(ours))} against ${describe(median(theirs))}`;
  return { name, value: median(ours) / median(theirs), limit, unit: '×', note, values: { ours, theirs } };
}

export const asMs = (value) => `${figure(value)} ms`;
