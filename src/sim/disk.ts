import { BLANK_STATE, type SavedState } from '../protocol/membership/io.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { TokenSource } from '../protocol/quorum/succession.js';
import { type Stored, type StoreWrite, storedBy } from '../protocol/raft/stored.js';

/** What outlasts a process. */
export class Disk {
  state: SavedState = BLANK_STATE;
  raft: Stored<LogCommand> | undefined;
  tokens: TokenSource | undefined;
  /** How long a Raft write takes to become durable. If the process ends before that, it is lost. */
  flushMs = 2;
  isFull = false;

  get isSound(): boolean {
    return this.flushMs < 50 && !this.isFull;
  }

  write(write: StoreWrite<LogCommand>): void {
    const { raft } = this;
    this.raft = storedBy(raft ? [{ ...raft, firstIndex: raft.snapshot.index + 1 }, write] : [write]);
  }
}
