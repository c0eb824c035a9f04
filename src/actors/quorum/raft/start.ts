import type { RaftConfig } from '../../../config/quorum-settings.js';
import { quorumOnVoters } from '../../../protocol/quorum/voters/back-end.js';
import { leaseClock } from '../../runtime/clocks.js';
import { QuorumActor, type QuorumLinks, type QuorumStart } from '../actor.js';
import { StoreClient } from './store-client.js';

export default async function start(
  { config, dataDir, ...identity }: QuorumStart<RaftConfig>,
  links: QuorumLinks,
): Promise<QuorumActor> {
  const store = dataDir ? new StoreClient(dataDir) : undefined;
  const stored = await store?.load(config.voters.includes(identity.id));
  const options = {
    ...identity,
    hasDisk: store !== undefined,
    stored,
    settings: config,
    wallClockMs: () => Date.now(),
  };
  return new QuorumActor(leaseClock, quorumOnVoters(options, Math.random, leaseClock.nowMs), links, store);
}
