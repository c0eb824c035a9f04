// A follower drops a message with a kind of entry that it does not know, so one such entry would stop every later
// commit. Each kind therefore has a feature level. Followers report theirs, the lowest goes into the configuration, and
// a command is proposed only when every voter has reached its level. The level always precedes such a command in the
// log, so every later leader knows not to make an older server a voter.

import { ForgeError } from '../../core/errors.js';
import { listed, quote } from '../../core/text.js';
import type { Leadership } from '../../raft/leadership.js';
import type { Replica } from '../../raft/replica.js';
import { type Change, isCommand } from '../../raft/stored.js';
import type { LogCommand } from '../commands.js';
import type { VoterContext } from '../io.js';
import { LeaderTerm } from '../term.js';

/** A term on the embedded Raft. */
export class RaftTerm extends LeaderTerm {
  constructor(
    override readonly context: VoterContext,
    readonly replica: Replica<LogCommand>,
    readonly leadership: Leadership<LogCommand>,
  ) {
    super(context, leadership);
  }

  override propose(change: Change<LogCommand>, onApplied: () => void): void {
    const level = isCommand(change) ? this.context.settings.commandLevels[change.type] : 0;
    const outdated = level > 0 ? this.leadership.votersBelow(level) : [];
    if (outdated.length > 0) throw new ForgeError('NOT_SUPPORTED', upgradeNeeded(outdated));
    this.appendLazy();
    // The last answer that it waited for may have come in this very step.
    if (level > 0) this.leadership.raiseFeatureLevel();
    super.propose(change as LogCommand, onApplied);
  }
}

export function upgradeNeeded(ids: readonly string[]): string {
  return `Not every voter is known to run a recent enough version for this. Upgrade ${listed(ids.map(quote))}, and start or remove any that is down.`;
}
