import { rmSync } from 'node:fs';

/** Runs `work` with an etcd or a ZooKeeper that has not been started. It is gone afterwards, even after Ctrl-C. */
export async function withServers(servers, work) {
  const removeFiles = () => rmSync(servers.dir, { recursive: true, force: true, maxRetries: 5 });
  process.on('exit', removeFiles);
  try {
    return await work(servers);
  } finally {
    await servers.close();
    process.off('exit', removeFiles);
  }
}
