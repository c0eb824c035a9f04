// The least that a request can cost in our shape of threads: TLS on a thread at each end, and no logic at all.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:tls';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

const start = (options) => new Worker(new URL(import.meta.url), { workerData: options });

/** Resolves with its port. */
export async function floorServer(pemFile) {
  const thread = start({ pemFile });
  const [port] = await once(thread, 'message');
  thread.on('message', (text) => thread.postMessage(text));
  return port;
}

/** For one small request at a time. */
export function floorClient(pemFile, port) {
  const thread = start({ pemFile, port });
  let answered;
  thread.on('message', (text) => answered(JSON.parse(text))).unref();
  return (body) =>
    new Promise((resolve) => {
      answered = resolve;
      thread.postMessage(JSON.stringify(body));
    });
}

function relay(socket) {
  socket
    .setNoDelay(true)
    .on('error', () => undefined)
    .on('data', (chunk) => parentPort.postMessage(chunk.toString('latin1')));
  parentPort.on('message', (text) => socket.write(text, 'latin1'));
}

if (!isMainThread) {
  const [pem, host] = [readFileSync(workerData.pemFile), '127.0.0.1'];
  if (workerData.port) {
    relay(connect({ host, port: workerData.port, ca: pem }));
  } else {
    const server = createServer({ key: pem, cert: pem }, relay);
    server.listen(0, host, () => parentPort.postMessage(server.address().port));
  }
}
