import type { StreamEnd } from '../../core/network.js';
import type { Context } from '../view/context.js';
import type { MemberRecord } from '../view/record.js';
import type { Prober } from './prober.js';
import { Watch, type WatchListener } from './watch.js';

/** Keeps one watch on each member that the rings give to this node. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  #ringVersion: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
    private readonly listener: WatchListener,
  ) {}

  get(id: string): Watch | undefined {
    return this.#watches.get(id);
  }

  all(): Watch[] {
    return [...this.#watches.values()];
  }

  recordChanged(before: MemberRecord, after: MemberRecord): void {
    const watch = this.#watches.get(after.id);
    if (!watch) return;
    if (after.boot !== before.boot || after.addr !== before.addr || after.status === 'DEAD') this.#end(watch);
    else if (after.incarnation > before.incarnation) watch.refuted();
  }

  streamEnded(addr: string, end: StreamEnd): void {
    for (const { target, crashSignal } of this.all()) if (target.addr === addr) crashSignal.streamEnded(end);
  }

  startAfresh(): void {
    for (const watch of this.#watches.values()) watch.startAfresh();
    this.#ringVersion = undefined;
  }

  /** Called once after a batch of changes, since a whole view may move the rings a thousand times. */
  followRings(): void {
    const { runtime, table } = this.context;
    if (this.#ringVersion === table.ringVersion) return;
    const subjects = table.subjects();
    const gone = this.all().filter(({ target }) => !subjects.some(({ id }) => id === target.id));
    const added = subjects.filter(({ id }) => !this.#watches.has(id));
    for (const watch of gone) this.#end(watch);
    if (this.#ringVersion === undefined || added.length > 0) {
      const addrs = subjects.map(({ addr }) => addr);
      runtime.perform({ type: 'keep', addrs });
      runtime.perform({ type: 'view', update: { event: 'neighbours', addrs } });
    }
    for (const { id, addr, boot } of added) {
      this.#watches.set(id, new Watch(this.context, this.prober, { id, addr, boot }, this.listener));
    }
    this.#ringVersion = table.ringVersion;
  }

  #end(watch: Watch): void {
    watch.stop();
    this.#watches.delete(watch.target.id);
    this.#ringVersion = undefined;
  }
}
