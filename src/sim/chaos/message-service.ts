import type { Failure } from '../../protocol/core/errors.js';
import { choose } from '../../protocol/core/random.js';
import type { Answer, Request } from '../../protocol/messaging/packets.js';
import type { Cluster } from '../cluster.js';
import type { SimJob, SimWork } from '../job.js';
import type { SimHandler } from '../messages.js';
import type { SimNode } from '../node.js';
import { SimWorker } from '../worker.js';
import { Violation } from './faults.js';
import { MessageCheckers } from './message-checkers.js';
import { WorkCheckers } from './work-checkers.js';

export const SHARDS = 12;
export const TIMEOUT_MS = 4000;
/** Over what the slowest process can add. */
const LATE_MS = 3000;
const MEAN_GAP_MS = 150;
const TERMS = { ttlMs: 3000, drainTimeoutMs: 2000, releaseOnCrash: false, tags: {} };

type Member = SimNode | SimWorker;

interface App {
  readonly rooms: SimJob;
  isStopping: boolean;
}

/** The application of the message scenario: each process runs work, handles messages, and keeps sending some. */
export class MessageService {
  /** Handlers no longer outlast their callers' patience. */
  isCalm = false;
  onShardFailure: ((failure: Failure) => void) | undefined;
  readonly #apps = new Map<Member, App>();
  readonly #work: WorkCheckers;
  readonly #messages: MessageCheckers;

  constructor(private readonly cluster: Cluster) {
    this.#work = new WorkCheckers(cluster);
    this.#messages = new MessageCheckers(this.#work);
  }

  get #up(): Member[] {
    return [...this.#apps].flatMap(([member, { isStopping }]) => (member.isUp && !isStopping ? member : []));
  }

  get size(): number {
    return this.#up.length;
  }

  get workers(): SimWorker[] {
    return this.#up.filter((member) => member instanceof SimWorker);
  }

  get isAllRunning(): boolean {
    const shards = Array.from({ length: SHARDS }, (_, shard) => this.#work.validRun('rooms', shard));
    return ![...shards, this.#work.validRun('billing')].includes(undefined);
  }

  get isWhole(): boolean {
    return this.isAllRunning && this.workers.every(({ isConnected }) => isConnected);
  }

  shortestOf(hosts: readonly string[]): string {
    const countOn = (host: string): number => this.workers.filter((worker) => worker.host === host).length;
    return hosts.toSorted((a, b) => countOn(a) - countOn(b))[0] as string;
  }

  runsBilling(member: Member): boolean {
    return this.#work.validRun('billing')?.job.node === member;
  }

  startWorker(host: string): void {
    this.add(new SimWorker(this.cluster, host));
  }

  stop(member: Member): void {
    Object.assign(this.#apps.get(member) ?? {}, { isStopping: true });
    member.stop();
  }

  add(member: Member): void {
    const { random } = this.cluster;
    const { holder, process, host } = member;
    const work: SimWork = (run) => {
      this.#work.started(run);
      run.onAbort = () => process.runAfter(100 * random() ** 3, () => run.settle());
    };
    const handler: SimHandler = (invocation) => {
      this.#messages.handled(invocation, member, host, 'rooms');
      const longestMs = this.isCalm || random() < 0.9 ? 400 : 3 * TIMEOUT_MS;
      process.runAfter(longestMs * random() ** 4, () => {
        this.#messages.returned(invocation, 'rooms');
        invocation.answer(invocation.delivery.request.body);
      });
    };
    const rooms = holder.add(
      { ...TERMS, kind: 'shards', name: 'rooms', count: SHARDS, weight: 1, hasHandler: true },
      work,
    );
    const app: App = { rooms, isStopping: false };
    const sendNext = (): void => {
      if (app.isStopping) return;
      this.#sendAny(member);
      process.runAfter(2 * MEAN_GAP_MS * random(), sendNext);
    };
    holder.add({ ...TERMS, kind: 'singleton', name: 'billing' }, work);
    holder.messages.ofGroups.set(rooms.id, handler);
    holder.messages.handle('echo', handler);
    this.#apps.set(member, app);
    sendNext();
  }

  broadcast(done: (answers: readonly Answer[]) => void): void {
    this.#send(this.#up[0] as Member, { topic: 'echo', isBroadcast: true }, done);
  }

  #sendAny(member: Member): void {
    const { random, nodes } = this.cluster;
    const draw = random();
    if (draw < 0.1) this.#send(member, { topic: 'echo', isBroadcast: true });
    else if (draw < 0.3) this.#send(member, { topic: 'echo', member: choose(random, nodes)?.id });
    else
      this.#send(member, { topic: 'rooms', shard: Math.floor(SHARDS * random()) }, ([answer]) => {
        if (answer?.failure) this.onShardFailure?.(answer.failure);
      });
  }

  #send(member: Member, terms: Omit<Request, 'body'>, done?: (answers: readonly Answer[]) => void): void {
    const { random } = this.cluster;
    const { process } = member;
    const { rooms } = this.#apps.get(member) as App;
    // Now and then, one that fills a window.
    const tracked = this.#messages.track(random() < 0.003 ? 100 + 400_000 * random() : 100, terms.isBroadcast === true);
    let isOpen = true;
    const answered = (answers: readonly Answer[]): void => {
      isOpen = false;
      this.#messages.answered(tracked, answers);
      done?.(answers);
    };
    const job = terms.shard === undefined ? undefined : rooms.id;
    member.holder.messages.request({ ...terms, body: tracked.body }, TIMEOUT_MS, answered, job);
    // In steps on its own clock, so that a pause counts for nothing.
    const after = (delayMs: number, action: () => void): unknown =>
      isOpen && process.at(process.nowMs + delayMs, action);
    const requireEnd = (): void => {
      if (isOpen) throw new Violation('every message ends in time', `one of ${member.host} has not`);
    };
    process.runAfter(0, () => after(TIMEOUT_MS, () => after(LATE_MS, requireEnd)));
  }
}
