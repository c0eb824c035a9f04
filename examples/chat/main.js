// Three hosts on loopback, each with a daemon and two workers. Under load, every worker and daemon is restarted in turn.
import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const IDS = ['n1', 'n2', 'n3'];
const ROOMS = 50;
const USERS = 8;

const dir = mkdtempSync(join(tmpdir(), 'forge-chat-'));
const shared = { cluster: basename(dir), keys: [randomBytes(32).toString('base64')], quorum: { voters: IDS } };
const hosts = IDS.map((id) => ({ id, cwd: join(dir, id), addr: '127.0.0.1:0' }));
const any = (items) => items[Math.floor(Math.random() * items.length)];

process.on('exit', () => {
  for (const { daemon, primary } of hosts) for (const child of [daemon, primary]) child?.kill('SIGKILL');
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Resolves once the daemon has logged this event. */
async function startDaemon(host, event) {
  const { id, cwd } = host;
  const seeds = hosts.filter((other) => other !== host && other.daemon).map(({ addr }) => addr);
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, 'node.json'), JSON.stringify({ ...shared, id, bind: '127.0.0.1:0', seeds }));
  host.daemon = fork(new URL('../../dist/main.js', import.meta.url), {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  await new Promise((resolve) =>
    createInterface(host.daemon.stdout).on('line', (line) => {
      const logged = JSON.parse(line);
      if (logged.event === 'ready') host.addr = logged.addr;
      if (logged.event === event) resolve();
    }),
  );
}

/** On a connection of its own, as a load balancer that retries nothing would send it. */
async function ask(room, line) {
  const method = line === undefined ? 'GET' : 'POST';
  const sent = request({ host: '127.0.0.1', port: any(hosts).port, path: `/${room}`, method, agent: false });
  const [response] = await once(sent.end(line), 'response');
  const answer = await json(response);
  if (response.statusCode !== 200) throw new Error(answer.message);
  return answer;
}

for (const host of hosts) await startDaemon(host, 'ready');
for (const host of hosts) {
  const env = { ...process.env, STORE: join(dir, 'store') };
  host.primary = fork(new URL('./host.js', import.meta.url), { cwd: host.cwd, env });
  [{ port: host.port }] = await once(host.primary, 'message');
}
console.log(`Rooms are served on ports ${hosts.map(({ port }) => port).join(', ')}.`);

const rooms = Array.from({ length: ROOMS }, (_, room) => `room-${room}`);
const tally = { said: 0, failed: 0, slowestMs: 0 };
let isOver = false;
const users = Array.from({ length: USERS }, async () => {
  for (; !isOver; await sleep(10)) {
    const startMs = performance.now();
    await ask(any(rooms), `line ${++tally.said}`).catch(({ message }) => console.log(++tally.failed, message));
    tally.slowestMs = Math.max(tally.slowestMs, Math.round(performance.now() - startMs));
  }
});

for (const host of hosts) {
  host.primary.send('reload');
  await once(host.primary, 'message');
  host.daemon.kill('SIGTERM');
  await once(host.daemon, 'exit');
  await startDaemon(host, 'leader');
  console.log(`${host.id} has new workers and a new daemon. So far, ${tally.said} lines have been said.`);
  // A voter that has just started does not vote for a second.
  await sleep(1500);
}
isOver = true;
await Promise.all(users);

const kept = (await Promise.all(rooms.map((room) => ask(room)))).flat();
const [lost, repeated] = [tally.said - new Set(kept).size, kept.length - new Set(kept).size];
console.log(
  `${tally.said} lines: ${tally.failed} failed, ${lost} lost, ${repeated} repeated. The slowest took ${tally.slowestMs} ms.`,
);
process.exit(tally.failed + lost + repeated > 0 ? 1 : 0);
