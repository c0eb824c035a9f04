// An emptied disk looks like a first boot, and a second bootstrap would make a second quorum, with its own leases. So a
// quorum is bootstrapped only when every listed voter answers that it is blank and lists the same voters, and no other
// member that was asked knows of a quorum. The first snapshot names each voter's store, so the answers cannot be
// reused.

import { sample } from '../../core/random.js';
import { quote } from '../../core/text.js';
import type { Timer } from '../../core/timers.js';
import type { Configuration } from '../../raft/stored.js';
import type { HelloClient } from '../hello.js';
import type { VoterContext } from '../io.js';
import type { HelloReply } from '../messages.js';

const ROUND_MS = 100;
const SLOW_ROUND_MS = 500;
const QUICK_ROUNDS = 20;
/** Members that are not listed are asked too: every listed voter may have been replaced since the bootstrap. */
const NON_VOTERS_ASKED = 3;
/** Members with no quorum setting never answer, so the wait for one has an end. */
const NON_VOTER_ROUNDS = 20;

export interface BootstrapListener {
  /** This node is ready to speak, and knows of no quorum. */
  isBlank(): boolean;
  bootstrap(configuration: Configuration): void;
}

/** Every listed voter asks the others, so that each can say what it is waiting for, but only the first by id acts. */
export class Bootstrap {
  readonly #listed: readonly string[];
  readonly #replies = new Map<string, Pick<HelloReply, 'store' | 'knowsOfQuorum' | 'listedVoters' | 'featureLevel'>>();
  #timer: Timer | undefined;
  #rounds = 0;
  #nonVoterRounds = 0;
  #hasHeardNonVoter = false;

  constructor(
    private readonly context: VoterContext,
    private readonly hellos: HelloClient,
    store: number,
    private readonly listener: BootstrapListener,
  ) {
    const { runtime, settings } = context;
    this.#listed = settings.voters.toSorted();
    const { voters: listedVoters, featureLevel } = settings;
    this.#replies.set(runtime.self.id, { store, knowsOfQuorum: false, listedVoters, featureLevel });
    if (this.#listed.includes(runtime.self.id)) this.#round();
  }

  /** A node that finds itself alone has nobody to ask, and need not wait for the next round. */
  viewChanged(): void {
    if (this.#timer && !this.context.view.hasJoined && this.listener.isBlank()) this.#round();
  }

  #onReply(reply: HelloReply, from: string): void {
    this.#hasHeardNonVoter ||= !this.#listed.includes(from);
    if (this.#listed.includes(from) || (reply.knowsOfQuorum && this.#replies.size < 2 * this.#listed.length))
      this.#replies.set(from, reply);
  }

  /** What keeps the quorum from being bootstrapped, as far as this node knows. */
  obstacle(): string | undefined {
    const replies = [...this.#replies];
    if (this.context.view.isStillJoining && this.#listed.length === 1) {
      return 'This node bootstraps no quorum until a seed has answered, in case there is one already. Start a seed, or empty "seeds".';
    }
    const [informed] = replies.find(([, { knowsOfQuorum }]) => knowsOfQuorum) ?? [];
    if (informed)
      return `${quote(informed)} knows of a quorum already, so no second one is bootstrapped. If it has lost its majority for good, run "forge-cli quorum recover" on a voter that is left.`;
    const [dissenter] =
      replies.find(([, { listedVoters }]) => listedVoters.toSorted().join('\n') !== this.#listed.join('\n')) ?? [];
    if (dissenter) return `${quote(dissenter)} lists other voters. Set the same "quorum.voters" on every node.`;
    const isAsking = this.#listed.includes(this.context.runtime.self.id);
    const missing = this.#listed.filter((id) =>
      isAsking ? !this.#replies.get(id)?.store : !this.context.view.isAlive(id),
    );
    return missing.length > 0
      ? `The quorum is bootstrapped once every listed voter has been started. Start ${missing.map(quote).join(', ')}, with the same "quorum".`
      : undefined;
  }

  #round(): void {
    const { runtime, view } = this.context;
    const { id } = runtime.self;
    const isBlank = this.listener.isBlank();
    this.#timer?.cancel();
    this.#timer = runtime.afterAbout(this.#rounds < QUICK_ROUNDS ? ROUND_MS : SLOW_ROUND_MS, () => this.#round());
    if (!isBlank) return;
    const others = view.alive().filter((other) => !this.#listed.includes(other));
    // Only rounds in which someone could be asked count, or a long wait for a seed would use them up.
    if (view.hasJoined && others.length > 0) this.#nonVoterRounds++;
    const hasAsked =
      (this.#rounds++ > 0 || !view.hasJoined) &&
      (others.length === 0 || this.#hasHeardNonVoter || this.#nonVoterRounds > NON_VOTER_ROUNDS);
    if (hasAsked && id === this.#listed[0] && !this.obstacle()) {
      const replyOf = (listedId: string): HelloReply => this.#replies.get(listedId) as HelloReply;
      this.listener.bootstrap({
        type: 'voters',
        voters: this.#listed.map((listedId) => ({ id: listedId, store: replyOf(listedId).store })),
        featureLevel: Math.min(...this.#listed.map((listedId) => replyOf(listedId).featureLevel)),
      });
      return;
    }
    for (const asked of [...this.#listed, ...sample(runtime.random, others, NON_VOTERS_ASKED)])
      this.hellos.ask(asked, this.#listed.includes(asked), (reply) => this.#onReply(reply, asked));
  }
}
