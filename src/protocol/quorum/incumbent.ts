import { DONE, type Reply } from '../runtime.js';
import type { Bulletins } from './bulletins.js';
import type { Context } from './context.js';
import { LEADER_BEAT_MS, type LeaderContact } from './leader-contact.js';
import type { Bulletin, Claimant, Request, Respond } from './messages.js';
import { Office } from './office.js';
import type { Raft } from './raft/raft.js';
import { Tenure } from './tenure.js';

/** Keeps an office open exactly while this node may serve, and gives it up if this node is cordoned, stopping or unable to write. */
export class Incumbent {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #bulletins: Bulletins;
  readonly #contact: LeaderContact;
  #office: Office | undefined;
  #serials = 0;
  #isRetired = false;
  #onSucceeded: (() => void) | undefined;

  constructor(context: Context, raft: Raft, bulletins: Bulletins, contact: LeaderContact) {
    this.#context = context;
    this.#raft = raft;
    this.#bulletins = bulletins;
    this.#contact = contact;
  }

  get office(): Office | undefined {
    return this.#office;
  }

  get isRetired(): boolean {
    return this.#isRetired;
  }

  serve(request: Request, claimant: Claimant, respond: Respond): void {
    const { conflict } = this.#bulletins;
    if (conflict && ['acquire', 'renew'].includes(request.call.type))
      respond({ type: 'failed', code: 'NO_QUORUM', message: conflict });
    else if (this.#office?.tenure.isValid) this.#office.serve(request, claimant, respond);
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
    const isNew = !this.#office;
    this.#office ??= new Office(new Tenure(this.#context, replica, leadership));
    this.#post(this.#office.tenure);
    if (isNew) this.#beat(this.#office.tenure);
  }

  #post({ replica, leadership, ledger }: Tenure): void {
    const { generation, group, term } = replica.hard;
    const { voters, embargo } = ledger;
    const lostVoters = leadership.followers.filter(({ isLost }) => isLost).map(({ voter }) => voter.id);
    const posted = this.#bulletins.latest;
    const isSame = posted?.term === term && posted.voters === voters && posted.embargoMs === embargo.waitMs;
    if (isSame && posted.lostVoters.join('\n') === lostVoters.join('\n')) return;
    this.#bulletins.post({
      generation,
      group,
      term,
      index: replica.commit,
      serial: ++this.#serials,
      leader: this.#context.runtime.self.id,
      voters,
      lostVoters,
      embargoMs: embargo.waitMs,
    });
  }

  #beat(tenure: Tenure): void {
    const { generation, group, term } = tenure.replica.hard;
    const beat = {
      type: 'leaderBeat',
      generation,
      group,
      term,
      serial: ++this.#serials,
      bulletinSerial: (this.#bulletins.latest as Bulletin).serial,
      epoch: tenure.ledger.epoch,
    } as const;
    this.#contact.onBeat(beat);
    this.#bulletins.onBeat(beat, this.#context.runtime.self.id);
    tenure.afterAbout(LEADER_BEAT_MS, () => this.#beat(tenure));
  }
}
