import { promisify } from 'node:util';
import zookeeper from 'node-zookeeper-client';
import { ZooKeeper } from '../../../lab/zookeeper.js';
import { nextEvent, within } from '../../kit/timing.js';
import { withServers } from './servers.js';

/** The most that the client pauses once every server has turned it away. Its default, a second, would count against ZooKeeper. */
const SPIN_DELAY_MS = 20;

export const withZooKeeper = (work) => withServers(new ZooKeeper(), work);

/** Gives `work` a way to write, in a session with these servers. A write is sent again as soon as the client reconnects. */
export async function withZooKeeperWriter(members, work) {
  const hosts = members.map(({ host, port }) => `${host}:${port}`).join(',');
  const client = zookeeper.createClient(hosts, { spinDelay: SPIN_DELAY_MS });
  const setData = promisify(client.setData).bind(client);
  let isClosed = false;
  const write = () =>
    setData('/', Buffer.from('written')).catch((error) => {
      if (isClosed || error.code !== zookeeper.Exception.CONNECTION_LOSS) throw error;
      return write();
    });
  try {
    client.connect();
    await nextEvent(client, 'connected', 'a session with ZooKeeper');
    return await work(() => within(write(), 'a write to ZooKeeper'));
  } finally {
    isClosed = true;
    client.close();
  }
}
