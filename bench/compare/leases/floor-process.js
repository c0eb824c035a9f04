// One part of the floor: a caller, a leader or a follower. Each has our threads, and none has any logic.
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { serve } from '../../kit/remote.js';

const psk = Buffer.alloc(32);
const TLS = { host: '127.0.0.1', ciphers: 'TLS_AES_128_GCM_SHA256' };

async function startThread(part) {
  const worker = new Worker(new URL(import.meta.url), { workerData: part });
  const [port] = await once(worker, 'message');
  return { worker, port };
}

/** Only one message is ever on its way, so a stream needs no framing. */
function link(socket, receive) {
  const send = (message) => socket.write(JSON.stringify(message));
  socket.setNoDelay(true).on('error', () => undefined);
  socket.on('data', (data) => receive(JSON.parse(data), send));
  return send;
}

async function dial(port, receive) {
  const socket = connect({ ...TLS, port, pskCallback: () => ({ psk, identity: 'a' }), checkServerIdentity() {} });
  await once(socket, 'secureConnect');
  return link(socket, receive);
}

async function listen(receive) {
  const server = createServer({ ...TLS, pskCallback: () => psk }, (socket) => link(socket, receive));
  await once(server.listen(0, TLS.host), 'listening');
  return server.address().port;
}

const PARTS = {
  async caller({ peer }) {
    parentPort.on('message', await dial(peer, (answer) => parentPort.postMessage(answer)));
  },
  /** With a `peer` it leads. A grant waits for both flushes, and a release for none. */
  async voter({ peer, path }) {
    const { worker: store } = await startThread({ role: 'store', path });
    let open;
    const flushed = () => --open.flushes === 0 && open.answer(open.call);
    const forward = peer && (await dial(peer, flushed));
    store.on('message', flushed);
    return listen((call, answer) => {
      if (call.type === 'release') return answer(call);
      open = { call, answer, flushes: forward ? 2 : 1 };
      forward?.(call);
      store.postMessage(call);
    });
  },
  async store({ path }) {
    const db = (await import('lmdb')).open({ path, overlappingSync: false });
    let index = 0;
    parentPort.on('message', (entry) => {
      db.transactionSync(() => void db.putSync(index++ % 2000, entry));
      parentPort.postMessage(index);
    });
  },
};

/** Has `acquireLease`, as a node does. */
export async function startCaller(peer) {
  const { worker } = await startThread({ role: 'caller', peer });
  let answered;
  const call = (type, name) =>
    new Promise((resolve) => {
      answered = resolve;
      worker.postMessage({ type, name });
    });
  worker.on('message', () => answered());
  return {
    acquireLease: (name) => call('acquire', name).then(() => ({ release: () => call('release', name) })),
    close: () => worker.terminate(),
  };
}

if (!isMainThread) parentPort.postMessage(await PARTS[workerData.role](workerData));
else if (process.argv[1] === import.meta.filename)
  serve({ start: async (part) => (await startThread({ role: 'voter', ...part })).port });
