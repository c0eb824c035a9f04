import { BLANK_STATE, type SavedState } from '../protocol/membership/io.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import { NO_SNAPSHOT, type Stored, type StoreWrite } from '../protocol/raft/stored.js';

/** What outlasts a process. */
export class Disk {
  state: SavedState = BLANK_STATE;
  raft: Stored<LogCommand> | undefined;
  /** How long a Raft write takes to become durable. If the process ends before that, it is lost. */
  flushMs = 2;
  isFull = false;

  get isSound(): boolean {
    return this.flushMs < 50 && !this.isFull;
  }

  write({ hard, snapshot: replacement, firstIndex, entries }: StoreWrite<LogCommand>): void {
    const before = this.raft ?? { snapshot: NO_SNAPSHOT, entries: [] };
    const snapshot = replacement ?? before.snapshot;
    const indexOf = (offset: number): number => before.snapshot.index + 1 + offset;
    const kept = before.entries.filter((_, offset) => indexOf(offset) > snapshot.index && indexOf(offset) < firstIndex);
    if (snapshot.index + kept.length + 1 !== firstIndex)
      throw new Error(`A write at ${firstIndex} leaves a hole in the log`);
    this.raft = { hard, snapshot, entries: [...kept, ...entries] };
  }
}
