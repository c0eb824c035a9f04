import { hashText } from '../../core/hash.js';
import { type Random, shuffled } from '../../core/random.js';
import { mergeCordons, mergeRecords } from './merge.js';
import { type Cordon, canonicalTags, isLive, type MemberRecord } from './record.js';
import { canWatch, Rings } from './rings.js';

interface Entry {
  readonly idHash: number;
  record: MemberRecord;
}

export interface TableListener {
  /** `before` is missing for a new member, and `after` for one that was removed. */
  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void;
  cordonChanged(before: Cordon | undefined, after: Cordon): void;
}

/** This node's view: every record and cordon, with the digest and the rings kept in step, one change at a time. */
export class Table {
  readonly #entries = new Map<string, Entry>();
  readonly #cordons = new Map<string, Cordon>();
  readonly #rings: Rings;
  /** Rises whenever who watches whom may have changed. */
  ringVersion = 0;
  #digest = 0;

  constructor(
    private readonly selfId: string,
    watchers: number,
    private readonly listener: TableListener,
  ) {
    this.#rings = new Rings(watchers);
  }

  get self(): MemberRecord {
    return this.get(this.selfId) as MemberRecord;
  }

  get size(): number {
    return this.#entries.size;
  }

  get liveCount(): number {
    return this.#rings.entries.length;
  }

  get cordonCount(): number {
    return this.#cordons.size;
  }

  /** Equal on two nodes when they agree on the live members and the cordons. */
  get digest(): number {
    return this.#digest;
  }

  get(id: string): MemberRecord | undefined {
    return this.#entries.get(id)?.record;
  }

  /** As `get`, less the tombstones that users never see. */
  visible(id: string): MemberRecord | undefined {
    const record = this.get(id);
    return record?.verdict === 'forgotten' ? undefined : record;
  }

  records(): MemberRecord[] {
    return Array.from(this.#entries.values(), (entry) => entry.record);
  }

  visibleRecords(): MemberRecord[] {
    return this.records().filter(({ verdict }) => verdict !== 'forgotten');
  }

  cordon(id: string): Cordon | undefined {
    return this.#cordons.get(id);
  }

  isCordoned(id: string): boolean {
    return this.#cordons.get(id)?.cordoned === true;
  }

  cordons(): Cordon[] {
    return [...this.#cordons.values()];
  }

  watchersOf(id: string): MemberRecord[] {
    const entry = this.#entries.get(id);
    return entry ? this.#rings.watchersOf(entry).map((entry) => entry.record) : [];
  }

  subjects(): MemberRecord[] {
    return this.#rings.subjectsOf(this.#entries.get(this.selfId) as Entry).map((entry) => entry.record);
  }

  /** Up to `count` random ALIVE members other than this node and `exceptId`. */
  sampleAlive(random: Random, count: number, exceptId?: string): MemberRecord[] {
    const sample: MemberRecord[] = [];
    for (const { record } of shuffled(random, this.#rings.entries)) {
      if (record.status !== 'ALIVE' || record.id === this.selfId || record.id === exceptId) continue;
      if (sample.push(record) === count) break;
    }
    return sample;
  }

  /** Returns whether the table changed. */
  merge(heard: MemberRecord): boolean {
    const { id } = heard;
    const held = this.#entries.get(id);
    const before = held?.record;
    const after = before ? mergeRecords(before, heard) : heard;
    if (after === before) return false;

    const entry = held ?? { idHash: hashText(id), record: after };
    const cordon = this.#cordons.get(id);
    this.#digest ^= digestOf(before, cordon) ^ digestOf(after, cordon);
    entry.record = after;
    if (!held) this.#entries.set(id, entry);

    if (isLive(after) && !isLive(before)) this.#rings.add(entry);
    if (isLive(before) && !isLive(after)) this.#rings.remove(entry);
    if (!before || isLive(before) !== isLive(after) || canWatch(before) !== canWatch(after)) this.ringVersion++;
    this.listener.recordChanged(id, before, after);
    return true;
  }

  /** Returns whether the table changed. */
  mergeCordon(heard: Cordon): boolean {
    const before = this.#cordons.get(heard.id);
    const after = before ? mergeCordons(before, heard) : heard;
    if (after === before) return false;
    const record = this.get(heard.id);
    this.#digest ^= digestOf(record, before) ^ digestOf(record, after);
    this.#cordons.set(heard.id, after);
    this.listener.cordonChanged(before, after);
    return true;
  }

  /** For a lifted cordon whose member is gone, and which is therefore not in the digest. */
  dropCordon(id: string): void {
    this.#cordons.delete(id);
  }

  /** For a member that is DEAD, and therefore not in the digest. */
  remove(id: string): void {
    const before = this.get(id);
    this.#entries.delete(id);
    if (before) this.listener.recordChanged(id, before, undefined);
  }
}

/**
 * One member's part in the digest, which is the XOR of them all. It leaves out what nodes drop at different moments:
 * the DEAD, and their lifted cordons. Fields added to the wire later stay out too, or old and new nodes would never agree.
 */
function digestOf(record: MemberRecord | undefined, cordon: Cordon | undefined): number {
  let digest = 0;
  if (isLive(record)) {
    const { id, addr, incarnation, status, boot, ready, tags } = record;
    digest ^= hashText(`${id}\n${addr}\n${incarnation}\n${status}\n${boot}\n${ready}\n${canonicalTags(tags)}`);
  }
  if (cordon && (cordon.cordoned || isLive(record))) {
    digest ^= hashText(`${cordon.id}\n${cordon.version}\n${cordon.cordoned}\n${cordon.reason}`);
  }
  return digest;
}
