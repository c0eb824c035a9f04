import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { EtcdConfig } from '../../config/quorum.js';
import { type Outcome, outcomeOf } from '../../protocol/errors.js';
import type { Received } from '../../protocol/network.js';
import type { ViewUpdate } from '../../protocol/quorum/directory.js';
import { Channel } from '../channel.js';
import { endpointOf } from '../endpoint.js';
import { collectGarbageRegularly } from '../garbage.js';
import type { QuorumActor, QuorumOrder, QuorumReport, QuorumStart } from '../quorum-actor.js';
import { EtcdQuorum } from './quorum.js';

/** Owns the connections to etcd, on a thread of its own, so that a blocked host still keeps the roster. */
class EtcdActor implements QuorumActor {
  readonly #host = new Channel<QuorumOrder, QuorumReport>((order) => void this.#answer(order));
  readonly #membership = new Channel<ViewUpdate, never>((update) => this.#quorum.viewChanged(update));
  readonly #network = new Channel<Received<unknown>, never>(
    ({ message }) => message.cluster === this.#cluster && this.#quorum.heardRival(message.from),
  );
  #cluster = '';
  #quorum!: EtcdQuorum;

  start({ cluster, id, boot, config }: QuorumStart<EtcdConfig>, host: MessagePort): Promise<Outcome<void>> {
    return outcomeOf(() => {
      this.#cluster = cluster;
      this.#quorum = new EtcdQuorum({ cluster, id, boot }, config, (report) =>
        report.type === 'tokenSource' ? this.#host.postLatest(report.type, report) : this.#host.post(report),
      );
      this.#host.attach(host);
    });
  }

  attachMembership(port: MessagePort): void {
    this.#membership.attach(port);
  }

  attachNetwork(port: MessagePort): void {
    this.#network.attach(port);
  }

  /** Its connections end with its thread. */
  async close(): Promise<void> {}

  async #answer({ ticket, command }: QuorumOrder): Promise<void> {
    this.#host.postLatest(ticket, {
      type: 'answer',
      ticket,
      outcome: await outcomeOf(() => this.#quorum.obey(command)),
    });
  }
}

collectGarbageRegularly();
expose(new EtcdActor(), endpointOf(workerData));
