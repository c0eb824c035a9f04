import { DONE, type Reply } from '../runtime.js';
import type { Bulletins } from './bulletins.js';
import type { Context } from './context.js';
import type { Request, Respond } from './messages.js';
import { Office } from './office.js';
import type { Raft } from './raft/raft.js';
import { Tenure } from './tenure.js';

/** Keeps an office open exactly while this node may serve, and gives it up if this node is cordoned, stopping or unable to write. */
export class Incumbent {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #bulletins: Bulletins;
  #office: Office | undefined;
  #isRetired = false;
  #onSucceeded: (() => void) | undefined;

  constructor(context: Context, raft: Raft, bulletins: Bulletins) {
    this.#context = context;
    this.#raft = raft;
    this.#bulletins = bulletins;
  }

  get office(): Office | undefined {
    return this.#office;
  }

  get isRetired(): boolean {
    return this.#isRetired;
  }

  serve(request: Request, from: string, respond: Respond): void {
    const { conflict } = this.#bulletins;
    if (conflict && ['acquire', 'renew'].includes(request.call.type))
      respond({ type: 'failed', code: 'NO_QUORUM', message: conflict });
    else if (this.#office?.tenure.isValid) this.#office.serve(request, from, respond);
    else respond({ type: 'notLeader', mayHaveActed: false });
  }

  /** A leader answers once its successor has been heard, so that it stays to vote for it. */
  retire(reply: Reply): void {
    const { runtime, settings } = this.#context;
    this.#isRetired = true;
    if (!this.#raft.leadership || this.#onSucceeded) {
      reply(DONE);
      return;
    }
    const deadline = runtime.after(settings.electionTimeoutMs, () => this.succeeded());
    this.#onSucceeded = () => {
      this.#onSucceeded = undefined;
      deadline.cancel();
      reply(DONE);
    };
  }

  succeeded(): void {
    this.#onSucceeded?.();
  }

  review(): void {
    const { runtime, directory } = this.#context;
    const { leadership, replica } = this.#raft;
    if (
      this.#office?.tenure.isValid &&
      (this.#isRetired || directory.isCordoned(runtime.self.id) || replica.storageProblem)
    )
      this.#office.voters.handOver();
    if (this.#office && !this.#office.tenure.isValid) {
      this.#office.close();
      this.#office = undefined;
    }
    // An office starts from the ledger, so nothing that an earlier one proposed may still be open.
    if (!leadership?.isServing || (!this.#office && replica.commit < replica.log.lastIndex)) return;
    this.#office ??= new Office(new Tenure(this.#context, replica, leadership));
    const { generation, group, term } = replica.hard;
    const { voters } = replica.ledger;
    const posted = this.#bulletins.latest;
    if (posted?.term !== term || posted.voters !== voters) {
      this.#bulletins.post({ generation, group, term, index: replica.commit, leader: runtime.self.id, voters });
    }
  }
}
