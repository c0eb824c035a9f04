import type { EtcdConfig } from '../../../config/quorum-settings.js';
import type { QuorumActor, QuorumLinks, QuorumStart } from '../actor.js';
import { startOnStore } from '../shared-store.js';
import { EtcdStore } from './store.js';

export default (options: QuorumStart<EtcdConfig>, links: QuorumLinks): QuorumActor =>
  startOnStore(options, links, new EtcdStore(options.config, options.cluster));
