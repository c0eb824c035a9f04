import { Etcd3 } from 'etcd3';

/** It outlasts any measure, so etcd has no renewals to serve. */
const TTL_SECONDS = 3600;
const AS_IS = { execute: (call) => call() };
/** The client's circuit breaker and its pauses between connections would count against etcd. */
const EAGER = {
  faultHandling: { global: AS_IS, host: () => AS_IS },
  grpcOptions: { 'grpc.initial_reconnect_backoff_ms': 5, 'grpc.max_reconnect_backoff_ms': 5 },
};

/** A gRPC client of one member. Its locks share one lease of etcd's, so a lock and an unlock are one write each. */
export class EtcdClient {
  #client;

  constructor(url, leaseId) {
    this.#client = new Etcd3({ hosts: url, ...EAGER });
    this.leaseId = leaseId;
  }

  async grantSharedLease() {
    this.leaseId = (await this.#client.leaseClient.leaseGrant({ TTL: TTL_SECONDS })).ID;
  }

  /** It does not wait for a lock that is held. */
  async acquireLease(name) {
    const key = Buffer.from(name);
    const { succeeded } = await this.#client.kv.txn({
      compare: [{ key, target: 'Create', result: 'Equal', create_revision: 0 }],
      success: [{ request_put: { key, lease: this.leaseId } }],
    });
    if (!succeeded) throw new Error(`etcd did not grant ${name}`);
    return { release: () => this.#client.kv.deleteRange({ key }) };
  }

  write() {
    return this.#client.kv.put({ key: Buffer.from('written') });
  }

  close() {
    this.#client.close();
  }
}
