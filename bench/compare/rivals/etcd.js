import { Etcd } from '../../../lab/etcd.js';
import { within } from '../../kit/timing.js';
import { EtcdClient } from './etcd-client.js';
import { withServers } from './servers.js';

const RETRY_MS = 10;

export const withEtcd = (work) => withServers(new Etcd(), work);

/** Runs `work` with a client of this member, which is connected and has its shared lease. */
export async function withEtcdClient({ url }, work) {
  const client = new EtcdClient(url);
  try {
    await within(client.grantSharedLease(), 'a lease from etcd');
    return await work(client);
  } finally {
    client.close();
  }
}

/** A write that was passed to a dead leader hangs for seconds, so new ones keep coming and the first to land counts. */
export function firstWrite(client) {
  let writer;
  const written = new Promise((resolve) => {
    writer = setInterval(() => client.write().then(resolve, () => undefined), RETRY_MS);
  });
  return within(written, 'a write to etcd').finally(() => clearInterval(writer));
}
