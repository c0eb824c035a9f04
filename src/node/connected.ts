import type { Client } from '../api/client.js';
import type { NodeEvent } from '../api/events.js';
import type { Snapshot } from '../api/mirror.js';
import type { About, Caller } from '../api/operations.js';
import type { Subscriber } from '../api/service.js';
import { CLIENT_STOPPED, Connection } from '../api/session/connection.js';
import type { Welcome } from '../api/session/items.js';
import { ForgeError } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';
import { Picker } from '../protocol/membership/view/pick.js';
import type { Backing } from './backing.js';
import { EventBus } from './events.js';
import { Follower } from './follower.js';
import { WorkHost } from './work-host.js';

/** A process's use of its host's daemon. Its work and handlers are its own, and all else is the daemon's. */
export class Connected implements Backing {
  readonly picker = new Picker();
  readonly isLogging = false;
  work!: WorkHost;
  stopReason: ForgeError | undefined;
  readonly #events = new EventBus();
  readonly #follower = new Follower((event) => {
    if (event.event === 'member') this.picker.update(event);
    if (event.event === 'reaped') this.picker.remove(event.id);
    this.#events.publish(event);
  });
  #connection!: Connection;
  #first: About | undefined;
  #stopping: Promise<void> | undefined;
  #hasStopped = false;

  static async open(client: Client): Promise<Connected> {
    const node = new Connected(client);
    await node.#open();
    return node;
  }

  private constructor(private readonly client: Client) {}

  get httpAddr(): string | undefined {
    return this.#connection.welcome.httpAddr;
  }

  readonly call: Caller = async (name, ...input) => {
    if (name === 'members') this.requireView();
    else this.#requireRunning();
    if (name !== 'leave') return this.#connection.call(name, ...input);
    // Apart from the session, which ends before the answer comes.
    await this.client.call('leave').catch((error) => {
      // A drain may outlast the call.
      if (error.code !== 'TIMEOUT' || !this.stopReason) throw error;
    });
    return this.stop() as never;
  };

  about(): About {
    const { about } = this.#connection.welcome;
    const joined = this.#follower.mirror.hasJoined;
    return { ...about, joined, alone: about.alone && !joined };
  }

  requireView(): void {
    if (this.#hasStopped) this.#requireRunning();
  }

  subscribe(subscriber: Subscriber): () => void {
    return this.#events.subscribe(subscriber);
  }

  stop(error?: ForgeError): Promise<void> {
    const reason = error ?? ForgeError.from(CLIENT_STOPPED);
    this.stopReason ??= reason;
    this.#stopping ??= (async () => {
      await this.work.stop(reason);
      this.#connection.close();
      this.#follower.close();
      this.#events.publishStopped(error, () => {
        this.#hasStopped = true;
      });
    })();
    return this.#stopping;
  }

  async #open(): Promise<void> {
    const take = (event: NodeEvent): void => this.#follower.take(event);
    const message = `Lost the node in ${this.client.dataDir}. Unless it is back within a ttl, this process loses its work.`;
    this.#connection = await Connection.open(this.client, {
      kind: 'library',
      welcome: (welcome) => this.#welcomed(welcome),
      event: take,
      emit: take,
      lost: () => take({ event: 'warning', code: 'DAEMON_LOST', message }),
      leaving: () => setImmediate(() => void this.stop()),
    });
    const { runner, welcome } = this.#connection;
    this.work = new WorkHost(
      welcome.limits !== undefined,
      () => runner,
      () => this.#requireRunning(),
    );
    this.work.current = runner;
    setImmediate(() => this.#events.release());
  }

  #welcomed(welcome: Welcome): void {
    this.#first ??= welcome.about;
    const [was, is] = [this.#first, welcome.about].map(({ cluster, id }) => [cluster, id].join('\n'));
    if (was === is) return void this.#follower.restart(welcome.snapshot as Snapshot);
    const message = `The node in ${this.client.dataDir} is no longer ${quote(this.#first.id)} of the same cluster. Connect again.`;
    void this.stop(new ForgeError('CONFIG_INVALID', message));
  }

  #requireRunning(): void {
    if (this.stopReason) throw ForgeError.from(CLIENT_STOPPED);
  }
}
