// A program with a fresh client of etcd.
import { serve } from '../../kit/remote.js';
import { hundredPairsMs } from '../../quorum/grants.js';
import { EtcdClient } from './etcd-client.js';

serve({ hundredPairsMs: (url, leaseId) => hundredPairsMs(new EtcdClient(url, leaseId)) });
