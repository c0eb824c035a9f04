import type { StreamEnd } from '../../core/network.js';
import type { Raft } from '../../raft/raft.js';
import type { LogCommand } from '../commands.js';
import type { HelloClient } from '../hello.js';
import type { VoterContext } from '../io.js';

/**
 * Lets a voter see for itself that its leader has crashed. A watcher must have had the FIN of the leader's idle stream,
 * which no firewall sends, and then this voter's own dial must be refused. A wrong verdict costs an election and no
 * safety, since the winner waits for the old leader's lease wherever that matters (raft/election.ts).
 */
export class LeaderCrash {
  constructor(
    private readonly context: VoterContext,
    private readonly raft: Raft<LogCommand>,
    private readonly hellos: HelloClient,
  ) {}

  viewChanged(): void {
    const suspect = this.#suspect;
    if (suspect) this.hellos.ask(suspect, false, () => undefined);
  }

  streamEnded(addr: string, end: StreamEnd): void {
    const suspect = this.#suspect;
    if (suspect && end === 'refused' && addr === this.context.view.addrOf(suspect)) this.raft.leaderCrashed();
  }

  get #suspect(): string | undefined {
    const leader = this.raft.heardLeader;
    return leader && this.context.view.seemsCrashed(leader) ? leader : undefined;
  }
}
