import { DONE, type Reply } from '../core/runtime.js';
import type { Raft } from '../raft/raft.js';
import type { LeaderAnnouncements } from './announcements.js';
import type { Context } from './context.js';
import { LEADER_BEAT_MS, type LeaderContact } from './leader-contact.js';
import type { Announcement, Claimant, Request, Respond } from './messages.js';
import { Office } from './office.js';
import { Term } from './term.js';

/** Keeps an office open exactly while this node may serve, and gives it up if this node is cordoned, stopping or unable to write. */
export class Leader {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #announcements: LeaderAnnouncements;
  readonly #contact: LeaderContact;
  #office: Office | undefined;
  #serials = 0;
  #isRetired = false;
  #onSucceeded: (() => void) | undefined;

  constructor(context: Context, raft: Raft, announcements: LeaderAnnouncements, contact: LeaderContact) {
    this.#context = context;
    this.#raft = raft;
    this.#announcements = announcements;
    this.#contact = contact;
  }

  get office(): Office | undefined {
    return this.#office;
  }

  get isRetired(): boolean {
    return this.#isRetired;
  }

  serve(request: Request, claimant: Claimant, respond: Respond): void {
    const { conflict } = this.#announcements;
    if (conflict && ['acquire', 'renew'].includes(request.call.type))
      respond({ type: 'failed', code: 'NO_QUORUM', message: conflict });
    else if (this.#office?.term.isValid) this.#office.serve(request, claimant, respond);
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
    const { runtime, view } = this.#context;
    const { leadership, replica } = this.#raft;
    if (this.#office?.term.isValid && (this.#isRetired || view.isCordoned(runtime.self.id) || replica.storageProblem))
      this.#office.voters.transferTo();
    if (this.#office && !this.#office.term.isValid) {
      this.#office.close();
      this.#office = undefined;
    }
    // An office starts from the ledger, so nothing that an earlier one proposed may still be open.
    if (!leadership?.isServing || (!this.#office && replica.commit < replica.log.lastIndex)) return;
    const isNew = !this.#office;
    this.#office ??= new Office(new Term(this.#context, replica, leadership));
    this.#post(this.#office.term);
    if (isNew) this.#beat(this.#office.term);
  }

  #post({ replica, leadership, ledger }: Term): void {
    const { generation, group, term } = replica.hard;
    const { voters, embargo } = ledger;
    const lostVoters = leadership.followers.filter(({ isLost }) => isLost).map(({ voter }) => voter.id);
    const posted = this.#announcements.latest;
    const isSame = posted?.term === term && posted.voters === voters && posted.embargoMs === embargo.waitMs;
    if (isSame && posted.lostVoters.join('\n') === lostVoters.join('\n')) return;
    this.#announcements.post({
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

  #beat(own: Term): void {
    const { generation, group, term } = own.replica.hard;
    const beat = {
      type: 'leaderBeat',
      generation,
      group,
      term,
      serial: ++this.#serials,
      announcementSerial: (this.#announcements.latest as Announcement).serial,
      epoch: own.ledger.epoch,
    } as const;
    this.#contact.onBeat(beat);
    this.#announcements.onBeat(beat, this.#context.runtime.self.id);
    own.afterAbout(LEADER_BEAT_MS, () => this.#beat(own));
  }
}
