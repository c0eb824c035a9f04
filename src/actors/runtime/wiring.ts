import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { transfer } from 'comlink';
import type { MembershipActor } from '../membership/actor.js';
import type { NetworkActor } from '../network/actor.js';
import type { QuorumActor } from '../quorum/options.js';
import type { Thread } from './thread.js';

/** One actor's end of a link. */
interface End {
  readonly thread: object;
  attach(port: MessagePort): Promise<unknown>;
}

type Method = 'attachNetwork' | 'attachMembership' | 'attachQuorum';

function end<Name extends Method>(thread: Thread<Record<Name, (port: MessagePort) => void>>, method: Name): End {
  return { thread, attach: (port) => thread.call((actor) => (actor[method] as End['attach'])(transfer(port, [port]))) };
}

/** Links each pair of actors directly, so that no heartbeat crosses the main thread. */
export class Wiring {
  readonly #started = new WeakSet<object>();

  /** Whichever of two actors starts last connects them. If one dies meanwhile, its restart does so again. */
  async connect(
    started: object,
    network: Thread<NetworkActor>,
    membership: Thread<MembershipActor>,
    quorum: Thread<QuorumActor> | undefined,
  ): Promise<void> {
    const links: [End, End][] = [[end(network, 'attachMembership'), end(membership, 'attachNetwork')]];
    if (quorum) {
      links.push([end(network, 'attachQuorum'), end(quorum, 'attachNetwork')]);
      links.push([end(membership, 'attachQuorum'), end(quorum, 'attachMembership')]);
    }
    this.#started.add(started);
    const isDue = (ends: End[]): boolean =>
      ends.some(({ thread }) => thread === started) && ends.every(({ thread }) => this.#started.has(thread));
    await Promise.allSettled(
      links.filter(isDue).flatMap(([a, b]) => {
        const { port1, port2 } = new MessageChannel();
        return [a.attach(port1), b.attach(port2)];
      }),
    );
  }
}
