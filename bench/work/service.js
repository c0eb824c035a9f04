import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { until } from '../../lab/until.js';
import { nowMs } from '../kit/timing.js';
import { newKey, rest } from '../quorum/voters.js';

export const COUNT = 256;

/** Processes on loopback that each embed a node and share 256 shards, with default settings. */
export class Service {
  /** By id. */
  apps = new Map();
  /** Each time that a shard changed hands: from whom, to whom, and how long it had no work running. */
  moves = [];
  #marks = [];
  #dir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  #settings;
  #group;
  #destroy = () => {
    for (const { child } of this.apps.values()) child.kill('SIGKILL');
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  };

  /** Runs `measure` on a fresh service of these instances. `bystanders` are members that own nothing. */
  static async run({ quorum, ids, bystanders = [], releaseOnCrash = false }, measure) {
    const service = new Service();
    service.#settings = { cluster: basename(service.#dir), bind: '127.0.0.1:0', keys: [newKey()], quorum };
    service.#group = { count: COUNT, releaseOnCrash };
    process.on('exit', service.#destroy);
    try {
      for (const id of bystanders) await service.start(id, false);
      for (const id of ids) await service.start(id);
      await service.settled();
      return await measure(service);
    } finally {
      process.off('exit', service.#destroy);
      service.#destroy();
    }
  }

  get owners() {
    return [...this.apps.keys()].filter((id) => this.apps.get(id).isOwner);
  }

  get leader() {
    const [leader, ...others] = Array.from(this.apps.values(), (app) => app.leader);
    return this.apps.has(leader) && others.every((other) => other === leader) ? leader : undefined;
  }

  async start(id, isOwner = true) {
    const seeds = Array.from(this.apps.values(), ({ addr }) => addr);
    const config = { ...this.#settings, id, seeds, dataDir: join(this.#dir, id) };
    const argument = JSON.stringify({ config, group: isOwner && this.#group });
    const child = fork(new URL('./app.js', import.meta.url), [argument], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const app = { child, isOwner, isCordoned: false };
    this.apps.set(id, app);
    child.on('message', ({ marks = [], ...news }) => {
      Object.assign(app, news);
      this.#marks.push(...marks.map((mark) => ({ ...mark, id })));
    });
    await until(() => app.addr, `${id} to start`);
  }

  async end(id, signal) {
    const { child } = this.apps.get(id);
    const held = this.#replay().running.flatMap((owner, shard) => (owner === id ? shard : []));
    if (signal === 'SIGKILL') this.#marks.push(...held.map((shard) => ({ what: 'ended', shard, id, atMs: nowMs() })));
    this.apps.delete(id);
    child.kill(signal);
    await once(child, 'close');
  }

  setCordoned(id, isCordoned) {
    Object.assign(this.apps.get(id), { isCordoned }).child.send({ name: isCordoned ? 'cordon' : 'uncordon', id });
  }

  /** Resolves, once every shard runs and the balance is within one, with the moves since the last call. */
  async settled() {
    const isSettled = () => {
      const { running } = this.#replay();
      const takers = this.owners.filter((id) => !this.apps.get(id).isCordoned);
      const loads = takers.map((id) => running.filter((owner) => owner === id).length);
      return this.leader && loads.reduce((a, b) => a + b) === COUNT && Math.max(...loads) - Math.min(...loads) <= 1;
    };
    await until(isSettled, 'the shards to settle', 120_000);
    await rest();
    const { moves } = this.#replay();
    const fresh = moves.slice(this.moves.length);
    this.moves = moves;
    return fresh;
  }

  #replay() {
    const running = Array(COUNT).fill(undefined);
    const lastEnds = [];
    const moves = [];
    for (const { what, shard, id, atMs } of this.#marks.sort((a, b) => a.atMs - b.atMs)) {
      const last = lastEnds[shard];
      running[shard] = what === 'began' ? id : undefined;
      if (what === 'ended') lastEnds[shard] = { id, atMs };
      else if (last) moves.push({ from: last.id, to: id, gapMs: atMs - last.atMs });
    }
    return { running, moves };
  }
}
