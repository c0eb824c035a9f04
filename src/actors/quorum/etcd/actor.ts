import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { type Outcome, outcomeOf } from '../../../protocol/core/errors.js';
import type { Received } from '../../../protocol/core/network.js';
import type { ViewUpdate } from '../../../protocol/membership/view/feed.js';
import { Channel } from '../../runtime/channel.js';
import { endpointOf } from '../../runtime/endpoint.js';
import { collectGarbageRegularly } from '../../runtime/garbage.js';
import type { QuorumActor, QuorumOrder, QuorumReport, QuorumStart } from '../options.js';
import { EtcdQuorum } from './etcd-quorum.js';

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
