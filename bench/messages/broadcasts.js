// Both sides are asked through their daemon's socket. Every member's handler is a client of its daemon, in this process.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../dist/index.js';
import { freePorts, loopbackHost } from '../../lab/loopback.js';
import { until } from '../../lab/until.js';
import { repeat } from '../kit/timing.js';
import { newKey } from '../quorum/voters.js';
import { asMs, ratioResult, startDaemons, withScratch } from './hosts.js';
import { SerfRpc } from './serf-rpc.js';

const BODY = 'x'.repeat(100);
/** Long enough for Serf's gossip to have gone quiet. */
const GAP_MS = 1000;
const SERF_LIMIT_MS = 3000;

/** Each resolves with whether every member answered. */
async function ourBroadcast(scratch, size) {
  const clients = await Promise.all((await startDaemons(scratch, size)).map(({ config }) => connect({ config })));
  for (const client of clients) client.handle('echo', (body) => body);
  return {
    ask: async (from) => (await clients[from].broadcast('echo', BODY)).filter(({ value }) => value).length === size,
    close: () => Promise.all(clients.map((client) => client.stop())),
  };
}

async function serfQuery({ dir, spawn }, size) {
  const [host, key] = [loopbackHost(), newKey()];
  const ports = await freePorts(host, 2 * size);
  const agents = [];
  for (let n = 0; n < size; n++) {
    const file = join(dir, `serf-${n}.json`);
    const addresses = {
      bind: `${host}:${ports[n]}`,
      rpc_addr: `${host}:${ports[size + n]}`,
      start_join: n ? [`${host}:${ports[0]}`] : [],
    };
    writeFileSync(file, JSON.stringify({ node_name: `n${n}`, encrypt_key: key, log_level: 'err', ...addresses }));
    spawn('serf', ['agent', '-config-file', file], { stdio: 'ignore' });
    const rpc = await until(() => SerfRpc.open(host, ports[size + n]).catch(() => undefined), 'Serf to start');
    rpc.send('stream', { Type: 'query' }, ({ ID, Payload }) => rpc.send('respond', { ID, Payload }));
    agents.push(rpc);
  }
  const ask = (from) =>
    new Promise((resolve) => {
      const answered = new Set();
      agents[from].send(
        'query',
        { Name: 'echo', Payload: BODY, Timeout: BigInt(SERF_LIMIT_MS * 1e6) },
        ({ Type, From }) => {
          if (Type === 'response') answered.add(From);
          if (Type === 'done' || answered.size === size) resolve(answered.size === size);
        },
      );
    });
  await until(() => ask(size - 1), 'every Serf agent to answer');
  await sleep(10 * GAP_MS);
  return { ask, close: () => agents.map((rpc) => rpc.close()) };
}

export async function broadcasts(trials) {
  const results = [];
  for (const size of [16, 32]) {
    await withScratch(async (scratch) => {
      const sides = { ours: await ourBroadcast(scratch, size), theirs: await serfQuery(scratch, size) };
      // A member's first broadcast also opens its streams.
      for (const [what, senderOf] of [
        ['first from a member', (turn) => (turn + 1) % size],
        ['later ones', () => 1],
      ]) {
        const times = { ours: [], theirs: [] };
        const incomplete = { ours: 0, theirs: 0 };
        let turn = 0;
        await repeat(2 * trials, async () => {
          const from = senderOf(turn++);
          for (const [side, { ask }] of Object.entries(sides)) {
            await sleep(GAP_MS);
            const startMs = performance.now();
            if (await ask(from)) times[side].push(performance.now() - startMs);
            else incomplete[side]++;
          }
        });
        const result = ratioResult(`broadcast to ${size}, ${what}, over serf query`, times, 0.25, asMs);
        results.push({
          ...result,
          note: `${result.note}; ${incomplete.ours} and ${incomplete.theirs} of ${turn} lacked an answer`,
        });
      }
      for (const { close } of Object.values(sides)) await close();
    });
  }
  return results;
}
