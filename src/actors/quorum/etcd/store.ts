import type { EtcdConfig } from '../../../config/quorum-settings.js';
import type { TextSwap } from '../../../wire/store-codec.js';
import type { SharedStore } from '../shared-store.js';
import { Gateway } from './gateway.js';
import { HEAD, Keyspace, recordKey, type Write } from './keyspace.js';
import { migrate } from './migration.js';

export class EtcdStore implements SharedStore {
  readonly #keyspace: Keyspace;

  constructor(
    private readonly config: EtcdConfig,
    cluster: string,
  ) {
    this.#keyspace = new Keyspace(new Gateway(config), cluster);
  }

  async readHead(): Promise<string | undefined> {
    const [head] = (await this.#keyspace.read([HEAD])).items;
    return head && (await migrate(this.#keyspace, head.text, this.config.maxLeaseTtlMs)) ? this.readHead() : head?.text;
  }

  async readLog({ first, last }: { first: number; last: number }): Promise<string[]> {
    return (await this.#keyspace.read([recordKey(first), recordKey(last + 1)])).items.map(({ text }) => text);
  }

  swap({ expected, head, record, dropBelow }: TextSwap): Promise<boolean> {
    const writes: Write[] = [{ put: HEAD, text: head }];
    if (record) writes.push({ put: recordKey(record.key), text: record.text });
    if (dropBelow) writes.push({ drop: [recordKey(0), recordKey(dropBelow)] });
    return this.#keyspace.writeIf(expected, writes);
  }
}
