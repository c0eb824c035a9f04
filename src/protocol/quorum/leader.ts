import type { Reply } from '../core/operations.js';
import type { LeaderAnnouncements } from './announcements.js';
import type { ReplyPath } from './calls.js';
import type { WallClocks } from './clocks.js';
import { ReceivedHandover } from './handover.js';
import type { QuorumContext } from './io.js';
import { LEADER_BEAT_MS, type LeaderContact } from './leader-contact.js';
import { LeaderService, type Respond, type VoterHandlers } from './leader-service.js';
import type { Announcement, LeaderNotice, LeaderRequest } from './messages.js';
import type { LeaderTerm } from './term.js';

/** Serves exactly while this node holds the leader's lease, and tells the cluster so. */
export class Leader {
  readonly handedOver = new ReceivedHandover();
  service: LeaderService | undefined;
  isRetired = false;
  #announced: Announcement | undefined;
  #serials = 0;
  #onSucceeded: (() => void) | undefined;

  constructor(
    private readonly context: QuorumContext,
    private readonly announcements: LeaderAnnouncements,
    private readonly contact: LeaderContact,
    private readonly clocks: WallClocks,
  ) {}

  serve(request: LeaderRequest, { from, boot, send }: ReplyPath): void {
    const { caller, serial, call, isRetry } = request;
    const { service } = this;
    const { conflict } = this.announcements;
    const tell = (notice: LeaderNotice): unknown =>
      this.announcements.conflict ?? send({ type: 'told', notice, progress: service?.term.log.progress });
    const respond: Respond = (result) =>
      send({ type: 'response', caller, serial, result, progress: service?.term.log.progress });
    if (conflict && ['acquire', 'renew'].includes(call.type))
      respond({ type: 'failed', code: 'NO_QUORUM', message: conflict });
    else if (service?.term.isValid) service.serve(request, { from, boot, isRetry, tell }, respond);
    else respond({ type: 'notLeader', mayHaveActed: false });
  }

  /** A leader answers once it has been succeeded, or could not be in time. */
  retire(isLeading: boolean, reply: Reply<void>): void {
    const { runtime, settings } = this.context;
    this.isRetired = true;
    if (!isLeading || this.#onSucceeded) {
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

  /** A service starts from the state machine, so nothing that an earlier one proposed may still be open. */
  begin(term: LeaderTerm, handlers: VoterHandlers): void {
    this.service = new LeaderService(term, handlers, this.handedOver.take(term.log.position), this.clocks);
    this.#announced = undefined;
  }

  /** Ends the service if its term is over. */
  review(): void {
    if (this.service?.term.isValid) {
      this.service.features.settle();
      if (this.isRetired) this.service.term.appendLazy();
    } else {
      this.service?.close();
      this.service = undefined;
    }
  }

  /** Does nothing if that has been said already. */
  announce({ voters, lostVoters, store }: Pick<Announcement, 'voters' | 'lostVoters' | 'store'>): void {
    const { term: own } = this.service as LeaderService;
    const { waitMs: embargoMs } = this.context.state.leases.embargo;
    const last = this.#announced;
    const isSame = last?.voters === voters && last.store === store && last.embargoMs === embargoMs;
    if (isSame && last.lostVoters.join() === lostVoters.join()) return;
    const { generation, group, term } = own.log.position;
    const position = { generation, group, term, index: own.commitIndex, serial: ++this.#serials };
    this.#announced = { ...position, leader: this.context.runtime.self.id, voters, lostVoters, embargoMs, store };
    this.announcements.post(this.#announced);
    if (!last) this.#beat(own);
  }

  #beat(own: LeaderTerm): void {
    const { generation, group, term } = own.log.position;
    const announcementSerial = (this.announcements.latest as Announcement).serial;
    const marks = { serial: ++this.#serials, announcementSerial, epoch: this.context.state.roster.epoch };
    const beat = { type: 'leaderBeat', generation, group, term, ...marks, progress: own.log.progress } as const;
    this.contact.onBeat(beat);
    this.announcements.onBeat(beat, this.context.runtime.self.id);
    own.afterAbout(LEADER_BEAT_MS, () => this.#beat(own));
  }
}
