// etcd's own Lock service, which queues rivals inside the server. The etcd3 package has no binding for it.
import { promisify } from 'node:util';
import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';

const V3LOCKPB = {
  Lock: {
    methods: {
      Lock: { requestType: 'LockRequest', responseType: 'LockResponse' },
      Unlock: { requestType: 'UnlockRequest', responseType: 'UnlockResponse' },
    },
  },
  LockRequest: { fields: { name: { id: 1, type: 'bytes' }, lease: { id: 2, type: 'int64' } } },
  LockResponse: { fields: { key: { id: 2, type: 'bytes' } } },
  UnlockRequest: { fields: { key: { id: 1, type: 'bytes' } } },
  UnlockResponse: { fields: {} },
};
const { Lock } = loadPackageDefinition(fromJSON({ nested: { v3lockpb: { nested: V3LOCKPB } } })).v3lockpb;

/** etcd tells rivals apart by their leases, so each needs its own, and gets its own connection. */
export function lockClient(url, leaseId) {
  const service = new Lock(new URL(url).host, credentials.createInsecure(), { 'grpc.use_local_subchannel_pool': 1 });
  const [lock, unlock] = [service.Lock, service.Unlock].map((method) => promisify(method).bind(service));
  return {
    async acquireLease(name) {
      const { key } = await lock({ name: Buffer.from(name), lease: leaseId });
      return { release: () => unlock({ key }) };
    },
    close: () => service.close(),
  };
}
