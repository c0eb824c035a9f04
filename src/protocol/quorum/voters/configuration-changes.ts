// Voters change one at a time (Raft thesis §4.1), so any old majority overlaps any new one, and no term can have two
// leaders. A change is refused until the last is committed, and is served only once an entry of this term is: otherwise
// two leaders could each begin a different change from one configuration. A newcomer first catches up as a learner
// (§4.2.1).

import { ForgeError } from '../../core/errors.js';
import type { Reply } from '../../core/operations.js';
import { DONE, type Done } from '../../core/term.js';
import { quote } from '../../core/text.js';
import type { Progress } from '../../raft/progress.js';
import { BLANK, type Voter } from '../../raft/stored.js';
import type { LogCommand } from '../commands.js';
import type { HelloClient } from '../hello.js';
import type { VoterHandlers } from '../leader-service.js';
import type { HelloReply } from '../messages.js';
import { CATCH_UP_MS, MAX_VOTERS } from '../settings.js';
import type { RaftTerm } from './term.js';

interface Addition {
  readonly id: string;
  readonly deadlineMs: number;
  reply: Reply<Done>;
  learner?: Voter;
}

/** Changes who votes and who leads, for one term. */
export class ConfigurationChanges {
  readonly handlers: VoterHandlers = {
    addVoter: (input) => (reply) => this.#add(input.id, reply),
    removeVoter: (input, origin) => (reply) => this.#remove(input.id, origin.isRetry, reply),
    transferLeadership: (input) => (reply) => this.#transfer(input.id, input.awayFrom, reply),
  };
  #addition: Addition | undefined;

  constructor(
    private readonly term: RaftTerm,
    private readonly hellos: HelloClient,
    private readonly transferTo: (successor: Progress<LogCommand>) => void,
  ) {}

  /** Hands over to the fittest other voter, if there is one. */
  transferToFittest(): boolean {
    const fittest = this.term.leadership.followers.find((follower) => !this.#unfitness(follower));
    if (fittest) this.transferTo(fittest);
    return fittest !== undefined;
  }

  /** A transfer ends this term, and the caller hears the rest from the next leader. */
  #transfer(id: string, awayFrom: string, reply: Reply<Done>): void {
    const { context, leadership } = this.term;
    if (id ? id === context.runtime.self.id : awayFrom !== context.runtime.self.id) {
      reply({ value: DONE });
    } else if (id) {
      this.#requireVoter(id);
      const follower = leadership.follower(id) as Progress<LogCommand>;
      const unfitness = this.#unfitness(follower);
      if (unfitness) throw refused(`${quote(id)} ${unfitness}, so it cannot take over. Name another voter.`);
      this.transferTo(follower);
    } else if (!this.transferToFittest()) {
      throw refused('No other voter is answering and uncordoned, so none can take over. Start or uncordon one.');
    }
  }

  #add(id: string, reply: Reply<Done>): void {
    const { context, replica, nowMs } = this.term;
    if (this.#addition?.id === id) {
      this.#addition.reply = reply;
      return;
    }
    this.#requireNoChange();
    if (!context.view.statusOf(id)) {
      const message = `No member has the id ${quote(id)}. Start it first, with the same "quorum".`;
      throw new ForgeError('UNKNOWN_MEMBER', message);
    }
    if (!context.view.isAlive(id)) throw refused(`${quote(id)} is not ALIVE. Start it first.`);
    if (replica.log.voters.length >= MAX_VOTERS)
      throw refused(`There are ${MAX_VOTERS} voters, which is the limit. Remove one first.`);
    if (id === context.runtime.self.id) {
      reply({ value: DONE });
      return;
    }
    this.#addition = { id, deadlineMs: nowMs + CATCH_UP_MS, reply };
    this.#pursue(this.#addition);
  }

  #onHelloReply(reply: HelloReply, from: string): void {
    const { replica, leadership } = this.term;
    const addition = this.#addition;
    if (!this.term.isValid || addition?.id !== from || addition.learner) return;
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

  #remove(id: string, isRetry: boolean, reply: Reply<Done>): void {
    const { context, replica, leadership } = this.term;
    const isListed = ({ id: listed }: Voter): boolean => listed === id;
    if (isRetry && !replica.log.voters.some(isListed)) {
      // If its removal is still being committed, the caller asks again.
      if (!replica.committedConfiguration.voters.some(isListed)) reply({ value: DONE });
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
    if (id === context.runtime.self.id) this.#transfer('', id, reply);
    else this.term.propose({ ...replica.log.configuration, voters }, () => reply({ value: DONE }));
  }

  /** A newcomer counts only once it has caught up, or it would hold up every commit meanwhile. */
  #pursue(addition: Addition): void {
    const { context, replica, leadership, nowMs } = this.term;
    const { id, learner } = addition;
    const follower = learner && leadership.follower(id);
    if (this.#addition !== addition) return;
    if ((follower?.featureLevel ?? Infinity) < replica.log.configuration.featureLevel) {
      this.#conclude(`${quote(id)} runs an older version than the voters. Upgrade it first.`);
    } else if (follower?.isResponsive && follower.isCaughtUp) {
      const voters = [...replica.log.voters, follower.voter];
      this.term.propose({ ...replica.log.configuration, voters }, () => this.#conclude());
    } else if (nowMs > addition.deadlineMs) {
      this.#conclude(
        `${quote(id)} did not ${learner ? 'catch up' : 'answer'} in time. See that it has the same "quorum", and try again.`,
      );
    } else {
      if (!learner) this.hellos.ask(id, true, (reply) => this.#onHelloReply(reply, id));
      this.term.afterAbout(context.settings.heartbeatMs, () => this.#pursue(addition));
    }
  }

  #conclude(problem?: string): void {
    this.#addition?.reply(problem ? { failure: { code: 'VOTER_CHANGE_REFUSED', message: problem } } : { value: DONE });
    this.#addition = undefined;
    this.term.leadership.setLearner(undefined);
  }

  #unfitness({ voter, isResponsive, isCaughtUp }: Progress<LogCommand>): string | undefined {
    const { context, replica } = this.term;
    if (!isResponsive || !context.view.isAlive(voter.id)) return 'is not answering';
    if (!isCaughtUp || !replica.log.voters.some(({ id }) => id === voter.id)) return 'is still catching up';
    return context.view.isCordoned(voter.id) ? 'is cordoned' : undefined;
  }

  #requireVoter(id: string): void {
    if (this.term.replica.log.voters.some((voter) => voter.id === id)) return;
    throw new ForgeError('UNKNOWN_MEMBER', `${quote(id)} is not a voter. "forge-cli quorum status" lists them.`);
  }

  #requireNoChange(): void {
    const { log, commitIndex } = this.term.replica;
    if (this.#addition || log.configurationIndex > commitIndex)
      throw refused('Another change of voters is under way. Try again when it has ended.');
  }
}

function refused(message: string): ForgeError {
  return new ForgeError('VOTER_CHANGE_REFUSED', message);
}
