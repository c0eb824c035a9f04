// One host's workers, under node:cluster. Each message from its parent has them replaced, one by one.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

cluster.setupPrimary({ exec: fileURLToPath(new URL('./worker.js', import.meta.url)) });

const start = async () => (await once(cluster.fork({ PORT: 0 }), 'listening'))[0].port;

const [port] = await Promise.all([start(), start()]);
process.send({ port });
process.on('disconnect', () => process.exit());

process.on('message', async () => {
  for (const old of Object.values(cluster.workers)) {
    await start();
    old.process.kill('SIGTERM');
    await once(old, 'exit');
  }
  process.send({ port });
});
