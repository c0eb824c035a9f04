import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { until } from '../../lab/until.js';
import { withRemote } from '../kit/remote.js';
import { within } from '../kit/timing.js';
import { withScratch } from '../messages/hosts.js';
import { newKey } from '../quorum/voters.js';
import { HOLDER } from '../scale/peer.js';

const NODE_PROCESS = new URL('./node-process.js', import.meta.url);
const SCRIPTS = [...Array(4).fill(NODE_PROCESS), new URL('./crowd-process.js', import.meta.url)];
const REAL_MEMBERS = 3;

function withRemotes([script, ...scripts], work, remotes = []) {
  return script ? withRemote(script, (remote) => withRemotes(scripts, work, [...remotes, remote])) : work(remotes);
}

/**
 * Runs `work` on a cluster with so many `{ members, leases, shards }`. Three members are real: the voter, the owner of all
 * the work, and the one that is asked, which so has to ask the others.
 */
export const withScene = (sizes, work) =>
  withScratch(({ dir }) =>
    withRemotes(SCRIPTS, async ([voter, owner, library, client, crowd]) => {
      const keys = [newKey()];
      const shared = { bind: '127.0.0.1:0', keys, quorum: { voters: ['voter'] } };
      const leader = await voter.call('start', { ...shared, id: 'voter', dataDir: join(dir, 'voter') });
      const seeds = [leader.addr];
      await owner.call('start', { ...shared, id: 'owner', seeds });
      const config = { ...shared, id: HOLDER, seeds, dataDir: join(dir, HOLDER), http: '127.0.0.1:0' };
      const node = await library.call('start', config);
      const configFile = join(dir, 'node.json');
      writeFileSync(configFile, JSON.stringify(config));
      await within(owner.call('hold', sizes), 'the leases and the shards', 90_000);
      await within(crowd.call('gather', sizes.members - REAL_MEMBERS, keys, node, leader), 'the scripted members');

      const expected = { ...sizes, roster: sizes.members };
      /** What is amiss, if anything. A smaller cluster would be a faster one. */
      const problem = async () => {
        const census = await within(library.call('census'), 'a census').catch(({ message }) => message);
        return isDeepStrictEqual(census, expected) ? undefined : `It has ${JSON.stringify(census)}`;
      };
      await until(async () => !(await problem()) || sleep(500), JSON.stringify(expected)).catch(async (error) => {
        throw new Error(`${error.message}. ${await problem()}`);
      });
      await client.call('connect', config.dataDir);
      await sleep(2000);
      return work({ sizes, library, client, configFile, dataDir: config.dataDir, httpAddr: node.httpAddr, problem });
    }),
  );
