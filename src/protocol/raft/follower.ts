import type { Change } from '../quorum/features.js';
import type { AppendEntries, AppendEntriesResponse, InstallSnapshot } from './messages.js';
import type { Replica } from './replica.js';

type Position = Pick<AppendEntriesResponse, 'success' | 'index' | 'snapshotOffset'>;

/** Copies the leader's log. */
export class Follower {
  readonly #replica: Replica;
  #incoming: { readonly index: number; readonly term: number; readonly changes: Change[] } | undefined;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  /** Whether this store lacks what it has acknowledged, or holds as committed what the leader does not. */
  isDiscreditedBy(message: AppendEntries | InstallSnapshot): boolean {
    const { log, commit } = this.#replica;
    if (log.lastIndex < message.acknowledged) return true;
    const settled = Math.max(commit, message.acknowledged);
    const differs = (index: number, term: number): boolean => index <= settled && (log.termAt(index) ?? term) !== term;
    if (message.type === 'installSnapshot') return differs(message.index, message.lastTerm);
    const { prevLogIndex, prevLogTerm, entries } = message;
    return (
      differs(prevLogIndex, prevLogTerm) || entries.some(({ term }, offset) => differs(prevLogIndex + 1 + offset, term))
    );
  }

  append({ prevLogIndex, prevLogTerm, entries, commit }: AppendEntries): Position {
    const replica = this.#replica;
    const { log } = replica;
    // What is committed matches every leader's log, even where it has been compacted away.
    if (prevLogIndex > replica.commit && log.termAt(prevLogIndex) !== prevLogTerm) {
      return {
        success: false,
        index: prevLogIndex > log.lastIndex ? log.lastIndex : replica.commit,
        snapshotOffset: 0,
      };
    }
    for (const [offset, entry] of entries.entries()) {
      const index = prevLogIndex + 1 + offset;
      // Only a conflict truncates: a late, shorter append must not undo a later one that was acknowledged.
      if (index > replica.commit && log.termAt(index) !== entry.term) log.put(index, entry);
    }
    const index = prevLogIndex + entries.length;
    replica.commitTo(Math.min(commit, index));
    return { success: true, index, snapshotOffset: 0 };
  }

  installSnapshot({ index, lastTerm, offset, changes, isLast }: InstallSnapshot, term: number): Position {
    const replica = this.#replica;
    if (index > replica.commit) {
      if (this.#incoming?.index !== index || this.#incoming.term !== term)
        this.#incoming = { index, term, changes: [] };
      const held = this.#incoming.changes;
      const isNext = offset === held.length;
      if (isNext) held.push(...changes);
      if (!isNext || !isLast) return { success: false, index: replica.commit, snapshotOffset: held.length };
      replica.restore({ index, term: lastTerm, changes: held });
    }
    this.#incoming = undefined;
    return { success: true, index, snapshotOffset: 0 };
  }
}
