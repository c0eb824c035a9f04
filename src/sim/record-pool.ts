import type { Message } from '../protocol/core/network.js';
import { compareRecords } from '../protocol/membership/view/merge.js';
import type { Rumour } from '../protocol/membership/view/messages.js';
import type { MemberRecord } from '../protocol/membership/view/record.js';
import type { Body } from '../wire/codec.js';

/** Records never change, so a thousand nodes can share one decoded copy of each rather than hold a million. */
export class RecordPool {
  readonly #latest = new Map<string, MemberRecord>();

  share(message: Message<Body>): Message<Body> {
    const { body } = message;
    return 'view' in body
      ? { ...message, body: { ...body, view: body.view.map((rumour) => this.#shared(rumour)) } }
      : message;
  }

  #shared(rumour: Rumour): Rumour {
    const { record, deadForMs } = rumour;
    if (record.reports.length > 0) return rumour;
    const latest = this.#latest.get(record.id);
    if (latest && compareRecords(latest, record) === 0) return { record: latest, deadForMs };
    this.#latest.set(record.id, record);
    return rumour;
  }
}
