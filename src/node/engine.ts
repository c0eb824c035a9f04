import { ActorSystem, STOP_STEP_MS } from '../actors/actor-system.js';
import { promised, within } from '../actors/runtime/platform.js';
import type { WorkFigure } from '../actors/work/jobs.js';
import { RunnerActor } from '../actors/work/runner-actor.js';
import type { NodeEvent } from '../api/events.js';
import { Mirror } from '../api/mirror.js';
import { type About, type Caller, type NODE_OPERATIONS, OPERATIONS, type OperationName } from '../api/operations.js';
import { PolledLeases } from '../api/polled-leases.js';
import type { NodeService, Subscriber } from '../api/service.js';
import type { SessionKind, Welcome } from '../api/session/items.js';
import { Sessions } from '../api/session/sessions.js';
import { type Config, resolveConfig } from '../config/config.js';
import { factsOf } from '../config/facts.js';
import { planReload, type Reloaded } from '../config/reload.js';
import type { Source } from '../config/source.js';
import { ForgeError, messageOf, outcomeOf } from '../protocol/core/errors.js';
import { type CallOf, handle, type Operation, type Reply } from '../protocol/core/operations.js';
import { Throttle, WORK_WARNINGS } from '../protocol/core/warnings.js';
import { History } from '../protocol/diagnostics/history.js';
import { Picker } from '../protocol/membership/view/pick.js';
import type { RunnerNotice, Self } from '../protocol/work/io.js';
import type { TokenGuard } from '../storage/token-guard.js';
import type { Backing } from './backing.js';
import { EventBus } from './events.js';
import type { Logger } from './forge-node.js';
import { type NodeInternals, nodeHandlers } from './handlers.js';
import { Log } from './log.js';
import type { Claimed, Machine } from './machine.js';
import { realMachine } from './real-machine.js';
import { RecentWarnings } from './recent-warnings.js';
import { WorkHost } from './work-host.js';

/** A node on its host's thread: its data directory, actors and servers, brought up and taken down in order. */
export class Engine implements Backing, NodeService, NodeInternals {
  readonly log: Log;
  readonly history = new History();
  readonly picker = new Picker();
  readonly mirror = new Mirror();
  readonly recentWarnings = new RecentWarnings();
  readonly work: WorkHost;
  readonly polledLeases: PolledLeases;
  /** Missing only if the start failed before it came to them. */
  actors!: ActorSystem;
  sessions!: Sessions;
  #claimed!: Claimed;
  readonly #events: EventBus;
  readonly #handlers: ReturnType<typeof nodeHandlers>;
  readonly #warnings = new Throttle();
  config: Config;
  httpAddr: string | undefined;
  stopReason: ForgeError | undefined;
  /** Run in reverse when the node stops. */
  readonly #closers: (() => unknown)[] = [];
  #self: Self;
  #phase: 'running' | 'tearingDown' | 'stopped' = 'running';
  #stopping: Promise<void> | undefined;

  /** All that can fail does so before any peer has heard of this node, and leaves nothing open. */
  static async start(readSource: () => Source, machine = realMachine(), logger?: Logger): Promise<Engine> {
    const engine = new Engine(readSource, machine, logger);
    const { id, logLevel } = engine.config;
    try {
      const starting = engine.#start();
      // If the log fails, the start must still end before it is undone.
      await Promise.all([starting, engine.log.setLevel(logLevel).finally(() => starting)]);
    } catch (error) {
      await engine.#tearDown(stoppedError());
      throw error;
    }
    engine.log.write('info', { event: 'ready', id, addr: engine.actors.addr, http: engine.httpAddr });
    machine.platform.clock.soon(() => engine.#events.release());
    return engine;
  }

  private constructor(
    private readonly readSource: () => Source,
    readonly machine: Machine,
    logger: Logger | undefined,
  ) {
    const config = resolveConfig(readSource());
    this.config = config;
    this.log = new Log(logger);
    this.#events = new EventBus(this.log);
    this.subscribe({ event: (event) => event.event === 'warning' && this.recentWarnings.add(event, this.nowMs) });
    this.#self = { type: 'self', id: config.id, ready: true, tags: config.tags };
    this.work = new WorkHost(
      config.quorum !== undefined,
      () => this.#openRunner(),
      () => this.#requireRunning(),
    );
    this.polledLeases = new PolledLeases(config.quorum, {
      call: this.call,
      runner: () => this.work.runner('job'),
      emit: (event) => this.#take(event),
    });
    this.#handlers = nodeHandlers(this);
    this.#closers.push(() => this.polledLeases.close());
  }

  get isLogging(): boolean {
    return this.log.isOn;
  }

  get guard(): TokenGuard {
    return this.#claimed.guard;
  }

  get nowMs(): number {
    return this.machine.platform.clock.nowMs;
  }

  get figures(): WorkFigure[] {
    return [...(this.work.current?.jobs.figures ?? []), ...this.sessions.figures, ...this.polledLeases.figures];
  }

  get isRunning(): boolean {
    return this.actors.membership.isRunning;
  }

  /** Routes a call by its row. The input is not checked: that is done where it enters. */
  readonly call: Caller = async (name, ...[input, hungUp]) => {
    const { owner, isDurable }: Operation = OPERATIONS[name];
    const call = { ...input, type: name };
    if (owner === 'node') return handle(this.#handlers, call as CallOf<typeof NODE_OPERATIONS>, hungUp) as never;
    // While the node stops, its leases are still released, and its listeners may still read the view.
    if (this.#phase !== 'running' || (owner === 'membership' && name !== 'members')) this.#requireRunning();
    const result = await promised((reply) => this.#route(call, reply));
    if (isDurable) await this.#claimed.stateFile?.flush().catch(notSaved);
    return result as never;
  };

  subscribe(subscriber: Subscriber): () => void {
    return this.#events.subscribe(subscriber);
  }

  about(): About {
    const { id, cluster } = this.config;
    const { addr, isAlone } = this.actors;
    const joined = this.mirror.hasJoined;
    return { id, addr, cluster, joined, alone: !joined && isAlone };
  }

  welcome(kind: SessionKind): Welcome {
    const { quorum } = this.config;
    const limits = quorum && { maxClockDrift: quorum.maxClockDrift, maxLeaseTtlMs: quorum.maxLeaseTtlMs };
    const snapshot = kind === 'library' ? this.mirror.snapshot : undefined;
    return { type: 'welcome', about: this.about(), httpAddr: this.httpAddr, limits, self: this.#self, snapshot };
  }

  logWarning(warning: object): void {
    this.log.write('warn', warning);
  }

  /** A stop fires events and lease signals, so the view that their listeners read lasts to its end. */
  requireView(): void {
    if (this.#phase === 'stopped') this.#requireRunning();
  }

  async drain(): Promise<boolean> {
    const clients = new Promise<boolean>((resolve) => this.sessions.askToLeave(resolve));
    return (await Promise.all([this.work.drain(stoppedError()), clients])).includes(true);
  }

  async reload(): Promise<Reloaded> {
    this.#requireRunning();
    const { config, ...reloaded } = planReload(this.config, resolveConfig(this.readSource()));
    const { keys, tags, seeds, logLevel } = config;
    this.config = config;
    // With none set, the node keeps the default key that it started with.
    const facts = keys.length > 0 ? factsOf(config) : undefined;
    // Tags that were set at run time stay, unless the file's have been edited.
    const edits = Object.fromEntries(Object.entries({ tags, seeds }).filter(([key]) => reloaded.changed.includes(key)));
    // An actor that dies meanwhile must come back with these, and above all without a withdrawn key.
    if (facts) this.actors.network.amend({ keys });
    this.actors.membership.amend({ ...edits, ...(facts && { facts }) });
    await Promise.all([
      // At once, so that a change of tags that is made after this call also lands after it.
      Object.keys(edits).length > 0 && this.call('reconfigure', edits),
      facts && this.call('setKeys', { keys }).finally(() => this.call('reconfigure', { facts })),
      this.log.setLevel(logLevel),
    ]);
    this.log.write('info', { event: 'reloaded', ...reloaded });
    return reloaded;
  }

  stop(error?: ForgeError): Promise<void> {
    const reason = error ?? stoppedError();
    this.stopReason ??= reason;
    this.#stopping ??= (async () => {
      await this.work.stop(reason);
      // So that its clients have a whole ttl in which to find the next daemon.
      this.sessions.notify({ type: 'askAgain', isForAll: true });
      await new Promise<void>((resolve) => this.actors.router.drain(resolve));
      // A node that must stop says no goodbye: under a taken id, it would have the rightful holder declared DEAD.
      if (!error) await new Promise<void>((resolve) => this.actors.sayGoodbye(resolve));
      await this.#tearDown(reason);
      this.#events.publishStopped(error, () => {
        this.#phase = 'stopped';
      });
    })();
    return this.#stopping;
  }

  async #start(): Promise<void> {
    const defer = (close: () => unknown): void => void this.#closers.push(close);
    this.#claimed = await this.machine.claim(this.config, defer);
    this.actors = this.#spawn(this.#claimed);
    this.sessions = new Sessions({
      clock: this.machine.platform.clock,
      router: this.actors.router,
      route: ({ type, ...input }, reply) => outcomeOf(() => this.call(type, input as never)).then(reply),
      emit: (event) => this.#events.publish(event),
    });
    await this.#claimed.stateFile?.save(this.#claimed.saved);
    await promised((reply) => this.actors.prepare(reply));
    this.httpAddr = await this.machine.serve(this, this.config, defer);
    await promised((reply) => this.actors.begin(reply));
  }

  #spawn({ config, boot, saved, pulse, deadSession, stateFile, guard }: Claimed): ActorSystem {
    const { cluster, id, bind, keys, tags, seeds, advertise = '', stuckAfterMs, quorum, dataDir } = config;
    const self = { cluster, id, boot, addr: advertise, tags, ready: true };
    const settings = { settings: config.membership, facts: factsOf(config), seeds, stuckAfterMs };
    const membership = { ...self, ...settings, startedAtMs: this.nowMs, saved, pulse };
    const past = { deadSession, lastSource: guard.last };
    const options = { network: { bind, keys }, membership, quorum: quorum && { config: quorum, dataDir, ...past } };
    return new ActorSystem(this.machine.platform, options, {
      directory: this.mirror.members,
      event: (event) => this.#take(event),
      persist: (state) => stateFile?.save(state).catch((error) => this.#warnOfStorage(error)),
      viewLost: () => {
        this.picker.clear();
        return this.history.ids;
      },
      tokenSource: (source) => guard.observe(source),
      // A grant that may not be handed out is asked for again, and that call is refused.
      leaseNotice: (notice) =>
        this.#notify(notice.type === 'granted' && guard.refusal() ? { type: 'askAgain' } : notice),
      halt: (failure) => void this.stop(ForgeError.from(failure)),
    });
  }

  #route(call: { readonly type: OperationName }, reply: Reply): void {
    const { owner, grantsToken }: Operation = OPERATIONS[call.type];
    this.actors.route(owner as Exclude<typeof owner, 'node'>, call, (outcome) => {
      const failure = grantsToken && 'value' in outcome && this.guard.refusal();
      reply(failure ? { failure } : outcome);
    });
  }

  #openRunner(): RunnerActor {
    const { transmit } = this.actors.router.attach((frame) => runner.notify({ type: 'frame', frame }), false);
    const runner = new RunnerActor({
      clock: this.machine.workClock,
      random: this.machine.platform.random,
      limits: this.config.quorum,
      self: this.#self,
      session: this.#claimed.session,
      send: (call, reply) => this.#route(call, reply),
      emit: (event) => this.#take(event),
      transmit,
    });
    runner.notify({ type: 'linked', isLinked: true });
    return runner;
  }

  #notify(notice: RunnerNotice): void {
    if (notice.type === 'self') this.#self = notice;
    this.work.current?.notify(notice);
    this.sessions.notify(notice);
  }

  #take(event: NodeEvent): void {
    if (event.event === 'joined' && this.mirror.hasJoined) return;
    this.mirror.apply(event);
    if (!isOfOneProcess(event)) this.sessions.publish(event);
    if (event.event === 'member') {
      this.picker.update(event);
      this.history.add(event, this.nowMs);
      if (event.id === this.config.id)
        this.#notify({ type: 'self', id: event.id, ready: event.ready, tags: event.tags });
    }
    if (event.event === 'reaped') {
      this.picker.remove(event.id);
      this.history.delete(event.id);
    }
    this.#events.publish(event);
  }

  #warnOfStorage(error: unknown): void {
    const code = 'STORAGE_FAILED';
    if (this.#warnings.admits(code, this.nowMs)) this.#take({ event: 'warning', code, message: messageOf(error) });
  }

  #requireRunning(): void {
    if (this.stopReason) throw stoppedError();
  }

  async #tearDown(reason: ForgeError): Promise<void> {
    this.#phase = 'tearingDown';
    const stopping = this.actors && new Promise<void>((resolve) => this.actors.stop(reason, resolve));
    await Promise.all([stopping, within(this.machine.platform.clock, STOP_STEP_MS, this.#claimed?.stateFile?.flush())]);
    for (const close of this.#closers.splice(0).reverse()) await close();
  }
}

/** Each connected process has its own of these. */
function isOfOneProcess(event: NodeEvent): boolean {
  return event.event === 'lease' || (event.event === 'warning' && WORK_WARNINGS.includes(event.code));
}

function stoppedError(): ForgeError {
  return new ForgeError('STOPPED', 'This node has stopped. Start a new one.');
}

function notSaved(error: unknown): never {
  const message = `The change is in effect and the cluster has been told, but it was not saved here. ${messageOf(error)}`;
  throw new ForgeError('STORAGE_FAILED', message);
}
