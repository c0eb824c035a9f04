import type { Reply } from '../core/operations.js';
import type { Granted } from '../leases/operations.js';
import type { Raft } from '../raft/raft.js';
import type { LeaderAnnouncements } from './announcements.js';
import type { Correspondent } from './calls.js';
import type { LogCommand } from './commands.js';
import { Inheritance } from './handover.js';
import type { HelloClient } from './hello.js';
import type { QuorumContext } from './io.js';
import { LEADER_BEAT_MS, type LeaderContact } from './leader-contact.js';
import { LeaderService, type Respond } from './leader-service.js';
import type { Announcement, LeaderRequest } from './messages.js';
import { RaftTerm } from './term.js';

/** Serves exactly while this node holds the leader's lease, and hands over if it is cordoned, stopping or unable to write. */
export class Leader {
  readonly inheritance = new Inheritance();
  service: LeaderService | undefined;
  isRetired = false;
  #serials = 0;
  #onSucceeded: (() => void) | undefined;

  constructor(
    private readonly context: QuorumContext,
    private readonly raft: Raft<LogCommand>,
    private readonly announcements: LeaderAnnouncements,
    private readonly contact: LeaderContact,
    private readonly hellos: HelloClient,
  ) {}

  serve(request: LeaderRequest, { from, boot, send }: Correspondent): void {
    const tell = (granted: Granted): unknown => this.announcements.conflict ?? send(granted);
    const respond: Respond = (result) =>
      send({ type: 'response', caller: request.caller, serial: request.serial, result });
    const { conflict } = this.announcements;
    if (conflict && ['acquire', 'renew'].includes(request.call.type))
      respond({ type: 'failed', code: 'NO_QUORUM', message: conflict });
    else if (this.service?.term.isValid)
      this.service.serve(request, { from, boot, isRetry: request.isRetry, tell }, respond);
    else respond({ type: 'notLeader', mayHaveActed: false });
  }

  /** A leader answers once its successor has been heard, so that it stays to vote for it. */
  retire(reply: Reply<void>): void {
    const { runtime, settings } = this.context;
    this.isRetired = true;
    if (!this.raft.leadership || this.#onSucceeded) {
      reply({ value: undefined });
      return;
    }
    const deadline = runtime.after(settings.electionTimeoutMs, () => this.succeeded());
    this.#onSucceeded = () => {
      this.#onSucceeded = undefined;
      deadline.cancel();
      reply({ value: undefined });
    };
  }

  succeeded(): void {
    this.#onSucceeded?.();
  }

  review(): void {
    const { runtime, view } = this.context;
    const { leadership, replica } = this.raft;
    if (this.service?.term.isValid) {
      this.service.features.settle();
      if (this.isRetired) this.service.term.appendLazy();
      if ((this.isRetired || view.isCordoned(runtime.self.id) || replica.storageProblem) && leadership?.isSole)
        this.service.configuration.transferToFittest();
    }
    if (this.service && !this.service.term.isValid) {
      this.service.close();
      this.service = undefined;
    }
    // A service starts from the state machine, so nothing that an earlier one proposed may still be open.
    if (!leadership?.isServing || (!this.service && replica.commitIndex < replica.log.lastIndex)) return;
    const isNew = !this.service;
    this.service ??= new LeaderService(
      new RaftTerm(this.context, replica, leadership),
      this.hellos,
      this.inheritance.take(replica.hard),
    );
    this.#post(this.service.term);
    if (isNew) this.#beat(this.service.term);
  }

  #post({ replica, leadership }: RaftTerm): void {
    const { generation, group, term } = replica.hard;
    const { voters } = replica.committedConfiguration;
    const { embargo } = this.context.state.leases;
    const posted = this.announcements.latest;
    const isSame = posted?.term === term && posted.voters === voters && posted.embargoMs === embargo.waitMs;
    if (isSame && leadership.followers.every(({ isLost, voter }) => isLost === posted.lostVoters.includes(voter.id)))
      return;
    const lostVoters = leadership.followers.filter(({ isLost }) => isLost).map(({ voter }) => voter.id);
    const position = { generation, group, term, index: replica.commitIndex, serial: ++this.#serials };
    const leader = this.context.runtime.self.id;
    this.announcements.post({ ...position, leader, voters, lostVoters, embargoMs: embargo.waitMs });
  }

  #beat(own: RaftTerm): void {
    const { generation, group, term } = own.replica.hard;
    const announcementSerial = (this.announcements.latest as Announcement).serial;
    const marks = { serial: ++this.#serials, announcementSerial, epoch: this.context.state.roster.epoch };
    const beat = { type: 'leaderBeat', generation, group, term, ...marks } as const;
    this.contact.onBeat(beat);
    this.announcements.onBeat(beat, this.context.runtime.self.id);
    own.afterAbout(LEADER_BEAT_MS, () => this.#beat(own));
  }
}
