// One process of a service: `--config FILE` embeds a node, and `--connect FILE` uses a daemon. It logs as a daemon does.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, startNode } from '../../dist/index.js';

const BODY = { text: 'x'.repeat(200) };
const GAP_MS = { shardRequests: 200, requests: 200, broadcasts: 5000 };

const [mode, file] = process.argv.slice(2);
process.chdir(dirname(file));
const node = await (mode === '--connect' ? connect({ config: file }) : startNode(JSON.parse(readFileSync(file))));
const log = (event) => console.log(JSON.stringify(event));
let isStopping = false;
let counts = {};
const count = (name) => {
  counts[name] = (counts[name] ?? 0) + 1;
};

node.on('event', log);
node.on('stopped', (error) => {
  if (error) throw error;
});
process.on('SIGTERM', async () => {
  isStopping = true;
  await node.stop();
  report(() => process.exit());
});
setInterval(report, 1000);

node.handle('echo', (body) => body);
const rooms = node.shards('rooms', { count: 256, run: ({ signal }) => once(signal, 'abort'), handle: (body) => body });
node.singleton('job', async ({ signal }) => {
  for (; !signal.aborted; await sleep(200)) count('singletonSteps');
});
node.every('tick', '1s', () => count('ticks'));

const SENDS = {
  shardRequests: () => rooms.request(`key ${randomInt(1e9)}`, BODY),
  requests: () => node.request(node.pick(`key ${randomInt(1e9)}`)[0]?.id ?? node.id, 'echo', BODY),
  async broadcasts() {
    const missed = (await node.broadcast('echo', BODY)).find(({ error }) => error);
    if (missed) throw missed.error;
  },
};
log({ event: 'ready', addr: node.addr });
await node.joined();
await Promise.all(Object.keys(SENDS).map(keepSending));

/** One at a time, so that a busy machine slows the load and nothing piles up. */
async function keepSending(kind) {
  for (;;) {
    await sleep(2 * GAP_MS[kind] * Math.random());
    if (isStopping) return;
    await SENDS[kind]().then(
      () => count(kind),
      (error) => count(`${kind} ${error.code ?? error.message}`),
    );
  }
}

function report(done) {
  process.stdout.write(`${JSON.stringify({ event: 'load', counts })}\n`, done);
  counts = {};
}
