// One worker of a chat service. Any worker takes any request, and passes it to the one that owns the room.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { connect } from 'forge-cluster';
import { load, save } from './store.js';

const node = await connect({ config: 'node.json' });
/** By shard, a promise of its rooms. A request can come while they are still being loaded. */
const shards = new Map();

const rooms = node.shards('rooms', {
  count: 32,
  async run({ shard, token, signal }) {
    const ended = once(signal, 'abort');
    shards.set(shard, load(shard));
    await ended;
    // On a move, the signal waits for the requests under way, and the next owner waits for this.
    await save(shard, token, await shards.get(shard));
  },
  async handle({ line }, { key: room, shard }) {
    const all = await shards.get(shard);
    const lines = all.get(room) ?? [];
    if (line === undefined) return lines;
    all.set(room, lines);
    return lines.push(line);
  },
});

// POST /ROOM says a line, and GET /ROOM lists them.
const server = createServer(async (request, response) => {
  try {
    const line = request.method === 'POST' ? await text(request) : undefined;
    const answer = await rooms.request(request.url.slice(1), { line });
    response.end(JSON.stringify(answer));
  } catch ({ code, message }) {
    response.writeHead(503).end(JSON.stringify({ code, message }));
  }
});

await rooms.ready();
server.listen(process.env.PORT, '127.0.0.1');

process.once('SIGTERM', async () => {
  await once(server.close(), 'close');
  await node.stop();
  process.exit();
});
