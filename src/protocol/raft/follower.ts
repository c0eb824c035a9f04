import type { AppendEntries, AppendEntriesResponse, InstallSnapshot } from './messages.js';
import type { Replica } from './replica.js';
import type { Change } from './stored.js';

type Position = Pick<AppendEntriesResponse, 'success' | 'index' | 'snapshotOffset'>;

/** Copies the leader's log (§5.3), or its snapshot (§7). */
export class Follower<Command> {
  #incoming: { readonly index: number; readonly term: number; readonly changes: Change<Command>[] } | undefined;

  constructor(private readonly replica: Replica<Command>) {}

  /** Whether this store lacks what it has acknowledged, or holds as committed what the leader does not. */
  isDiscreditedBy(message: AppendEntries<Command> | InstallSnapshot<Command>): boolean {
    const { log, commitIndex } = this.replica;
    if (log.lastIndex < message.acknowledged) return true;
    const settled = Math.max(commitIndex, message.acknowledged);
    const differs = (index: number, term: number): boolean => index <= settled && (log.termAt(index) ?? term) !== term;
    if (message.type === 'installSnapshot') return differs(message.lastIncludedIndex, message.lastIncludedTerm);
    const { prevLogIndex, prevLogTerm, entries } = message;
    return (
      differs(prevLogIndex, prevLogTerm) || entries.some(({ term }, offset) => differs(prevLogIndex + 1 + offset, term))
    );
  }

  appendEntries({ prevLogIndex, prevLogTerm, entries, leaderCommit }: AppendEntries<Command>): Position {
    const replica = this.replica;
    const { log } = replica;
    // The consistency check. What is committed matches every leader's log, even where it has been compacted away.
    if (prevLogIndex > replica.commitIndex && log.termAt(prevLogIndex) !== prevLogTerm) {
      const index = prevLogIndex > log.lastIndex ? log.lastIndex : replica.commitIndex;
      return { success: false, index, snapshotOffset: 0 };
    }
    for (const [offset, entry] of entries.entries()) {
      const index = prevLogIndex + 1 + offset;
      // Only a conflict truncates: a late, shorter append must not undo a later one that was acknowledged.
      if (index > replica.commitIndex && log.termAt(index) !== entry.term) log.put(index, entry);
    }
    const index = prevLogIndex + entries.length;
    replica.commitTo(Math.min(leaderCommit, index));
    return { success: true, index, snapshotOffset: 0 };
  }

  installSnapshot(message: InstallSnapshot<Command>, term: number): Position {
    const { lastIncludedIndex: index, lastIncludedTerm, offset, changes, done } = message;
    const replica = this.replica;
    if (index > replica.commitIndex) {
      if (this.#incoming?.index !== index || this.#incoming.term !== term)
        this.#incoming = { index, term, changes: [] };
      const held = this.#incoming.changes;
      const isNext = offset === held.length;
      if (isNext) held.push(...changes);
      if (!isNext || !done) return { success: false, index: replica.commitIndex, snapshotOffset: held.length };
      replica.restore({ index, term: lastIncludedTerm, changes: held });
    }
    this.#incoming = undefined;
    return { success: true, index, snapshotOffset: 0 };
  }
}
