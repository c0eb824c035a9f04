import { ForgeError } from '../core/errors.js';
import { streamTo } from '../core/network.js';
import { quote } from '../core/text.js';
import type { Progress } from '../raft/progress.js';
import { BLANK } from '../raft/stored.js';
import type { Voter } from './features.js';
import type { HelloReply, Respond } from './messages.js';
import { MAX_VOTERS } from './settings.js';
import type { Term } from './term.js';

export const CATCH_UP_MS = 6000;

interface Addition {
  readonly id: string;
  readonly deadlineMs: number;
  respond: Respond;
  learner?: Voter;
}

/** Changes who votes and who leads. Voters change one at a time, so that any old majority overlaps any new one. */
export class ConfigurationChanges {
  readonly #term: Term;
  #addition: Addition | undefined;

  constructor(term: Term) {
    this.#term = term;
  }

  /** Hands over to the fittest other voter, if there is one. */
  transferTo(): boolean {
    const [fittest] = this.#term.leadership.followers
      .filter((follower) => !this.#unfitness(follower))
      .sort((a, b) => b.match - a.match);
    if (fittest) this.#term.leadership.transferTo(fittest);
    return fittest !== undefined;
  }

  /** A handover ends this tenure, and the caller hears the rest from the next leader. */
  transfer(id: string, awayFrom: string, respond: Respond): void {
    const { context, leadership } = this.#term;
    if (id ? id === context.runtime.self.id : awayFrom !== context.runtime.self.id) {
      respond({ type: 'done' });
    } else if (id) {
      this.#requireVoter(id);
      const follower = leadership.follower(id) as Progress;
      const unfitness = this.#unfitness(follower);
      if (unfitness) throw refused(`${quote(id)} ${unfitness}, so it cannot take over. Name another voter.`);
      leadership.transferTo(follower);
    } else if (!this.transferTo()) {
      throw refused('No other voter is answering and uncordoned, so none can take over. Start or uncordon one.');
    }
  }

  add(id: string, respond: Respond): void {
    const { context, replica, nowMs } = this.#term;
    if (this.#addition?.id === id) {
      this.#addition.respond = respond;
      return;
    }
    this.#requireNoChange();
    if (!context.view.statusOf(id))
      throw new ForgeError(
        'UNKNOWN_MEMBER',
        `No member has the id ${quote(id)}. Start it first, with the same "quorum".`,
      );
    if (!context.view.isAlive(id)) throw refused(`${quote(id)} is not ALIVE. Start it first.`);
    if (replica.log.voters.length >= MAX_VOTERS)
      throw refused(`There are ${MAX_VOTERS} voters, which is the limit. Remove one first.`);
    if (id === context.runtime.self.id) {
      respond({ type: 'done' });
      return;
    }
    this.#addition = { id, deadlineMs: nowMs + CATCH_UP_MS, respond };
    this.#pursue(this.#addition);
  }

  onHelloReply(reply: HelloReply, from: string): void {
    const { replica, leadership } = this.#term;
    const addition = this.#addition;
    if (addition?.id !== from || addition.learner) return;
    const sitting = replica.log.voters.find(({ id }) => id === from);
    const isForeign =
      reply.group !== BLANK && reply.group !== replica.hard.group && reply.generation >= replica.hard.generation;
    if (reply.store === 0) this.#conclude(`${quote(from)} has no "dataDir", which a voter needs. Give it one.`);
    else if (sitting?.store === reply.store) this.#conclude();
    else if (sitting)
      this.#conclude(
        `${quote(from)} is still listed with the store that it lost. Run "forge-cli quorum remove" for it first.`,
      );
    else if (isForeign)
      this.#conclude(`${quote(from)} holds the log of another quorum. Restart it with an empty "dataDir".`);
    else {
      addition.learner = { id: from, store: reply.store };
      leadership.setLearner(addition.learner);
    }
  }

  remove(id: string, isRetry: boolean, respond: Respond): void {
    const { context, replica, leadership, ledger } = this.#term;
    const isListed = ({ id: listed }: Voter): boolean => listed === id;
    if (isRetry && !replica.log.voters.some(isListed)) {
      // If its removal is still being committed, the caller asks again.
      if (!ledger.voters.some(isListed)) respond({ type: 'done' });
      return;
    }
    this.#requireVoter(id);
    this.#requireNoChange();
    const voters = replica.log.voters.filter((voter) => !isListed(voter));
    const answers = (voter: Voter): number =>
      Number(replica.isSelf(voter) || leadership.follower(voter.id)?.isResponsive === true);
    if (voters.length === 0) throw refused(`${quote(id)} is the only voter. Add another first.`);
    if (replica.majorityValue(answers, voters) < 1) {
      throw new ForgeError(
        'NO_QUORUM',
        `Without ${quote(id)}, no majority of the voters would be answering. Remove those that are down first.`,
      );
    }
    // A leader never removes itself: it hands over, and the next one does.
    if (id === context.runtime.self.id) this.transfer('', id, respond);
    else this.#term.propose({ type: 'voters', voters }, () => respond({ type: 'done' }));
  }

  /** A newcomer counts only once it has caught up, or it would hold up every commit meanwhile. */
  #pursue(addition: Addition): void {
    const { context, replica, leadership, nowMs } = this.#term;
    const { runtime, view, settings } = context;
    const { id, learner } = addition;
    const follower = learner && leadership.follower(id);
    if (this.#addition !== addition) return;
    if (follower?.isResponsive && follower.isCaughtUp) {
      this.#term.propose({ type: 'voters', voters: [...replica.log.voters, follower.voter] }, () => this.#conclude());
    } else if (nowMs > addition.deadlineMs) {
      this.#conclude(
        `${quote(id)} did not ${learner ? 'catch up' : 'answer'} in time. See that it has the same "quorum", and try again.`,
      );
    } else {
      const addr = view.addrOf(id);
      if (addr && !learner)
        runtime.send(streamTo(addr), id, { type: 'hello', boot: runtime.self.boot, needsStore: true });
      this.#term.afterAbout(settings.heartbeatMs, () => this.#pursue(addition));
    }
  }

  #conclude(problem?: string): void {
    this.#addition?.respond(
      problem ? { type: 'failed', code: 'VOTER_CHANGE_REFUSED', message: problem } : { type: 'done' },
    );
    this.#addition = undefined;
    this.#term.leadership.setLearner(undefined);
  }

  #unfitness({ voter, isResponsive, isCaughtUp }: Progress): string | undefined {
    const { context, replica } = this.#term;
    if (!isResponsive || !context.view.isAlive(voter.id)) return 'is not answering';
    if (!isCaughtUp || !replica.log.voters.some(({ id }) => id === voter.id)) return 'is still catching up';
    return context.view.isCordoned(voter.id) ? 'is cordoned' : undefined;
  }

  #requireVoter(id: string): void {
    if (this.#term.replica.log.voters.some((voter) => voter.id === id)) return;
    throw new ForgeError('UNKNOWN_MEMBER', `${quote(id)} is not a voter. "forge-cli quorum status" lists them.`);
  }

  #requireNoChange(): void {
    const { log, commit } = this.#term.replica;
    if (this.#addition || log.votersIndex > commit)
      throw refused('Another change of voters is under way. Try again when it has ended.');
  }
}

function refused(message: string): ForgeError {
  return new ForgeError('VOTER_CHANGE_REFUSED', message);
}
