// The warden is the command's parent, and ends it and every descendant before the lease does. It keeps the expiry on its
// own clock, so it needs no word from forge-cli to act: only a renewal puts the end off, and a closed channel brings it on.

import { Socket } from 'node:net';
import { Client } from '../../api/client.js';
import {
  CHANNEL_FD,
  type Ending,
  type Job,
  KILL_AT,
  type Notice,
  openChannel,
  type Release,
  type Request,
  sharedClockMs,
  TERMINATE_AT,
  tickMs,
} from './channel.js';
import { Command } from './command.js';
import { killAll } from './descendants.js';
import { Linux } from './linux.js';
import { forwardedSignals, kill } from './signals.js';

class Warden {
  readonly #linux = Linux.load();
  readonly #send: (notice: Notice) => void;
  #expiresAtMs = 0;
  #command: Command | undefined;
  #isLost = false;
  #release: Release | undefined;
  /** Resolves with the descendants that could not be killed. */
  #ended: Promise<number[]> | undefined;

  constructor(socket: Socket) {
    this.#send = openChannel<Request, Notice>(socket, (request) => this.#receive(request));
    socket.on('close', () => this.#takeOver().finally(() => process.exit()));
    // The guard takes over if this process dies, and may have been stopped.
    this.#linux?.signalOnExit(process.ppid, 'SIGCONT');
    this.#send({ type: 'ready', pid: process.pid });
  }

  #receive(request: Request): void {
    if (request.type === 'expiry') this.#expiresAtMs = request.atMs;
    else if (request.type === 'release') this.#release = request.release;
    else if (request.type === 'run') this.#run(request.job);
    else if (!this.#ended) void this.#command?.forward(request.signal);
  }

  #run(job: Job): void {
    const shareLeft = (): number => (this.#expiresAtMs - sharedClockMs()) / job.ttlMs;
    // Before the spawn, so that there is no moment at which SIGSTOP would leave the command unwatched.
    const feedWatchdog = this.#linux?.watchdog();
    const tick = (): void => {
      feedWatchdog?.(2 * tickMs(job.ttlMs));
      this.#enforce(shareLeft());
    };
    tick();
    if (this.#isLost) return void this.#end({ type: 'lost' });
    // After a pause, the renewals that are waiting on the channel are read first.
    setInterval(() => setImmediate(tick), tickMs(job.ttlMs));
    try {
      this.#command = new Command(job, this.#linux, (ending) => void this.#end(ending));
      if (this.#command.pid) this.#send({ type: 'started', pid: this.#command.pid });
    } catch (error) {
      void this.#end({ type: 'unstartable', reason: (error as Error).message });
    }
  }

  #enforce(shareLeft: number): void {
    if (this.#ended || shareLeft > TERMINATE_AT) return;
    if (shareLeft <= KILL_AT) void this.#end({ type: 'lost' });
    else if (!this.#isLost) for (const pid of [...(this.#command?.descendants() ?? [])]) kill(pid, 'SIGTERM');
    this.#isLost = true;
  }

  /** Only a subreaper can be sure that it has seen every descendant. */
  async #takeOver(): Promise<void> {
    const survivors = await this.#end({ type: 'unwatched' });
    if (!this.#release || survivors.length > 0 || (this.#command && !this.#linux)) return;
    const { dataDir, ...claim } = this.#release;
    await new Client(dataDir).call('releaseLease', claim).catch(() => undefined);
  }

  /** Whatever the command left running has no lease either. */
  #end(cause: Ending): Promise<number[]> {
    const ending: Ending = this.#isLost ? { type: 'lost' } : cause;
    // Deferred, since killing collects the command, whose exit comes back here as a second cause.
    this.#ended ??= Promise.resolve().then(async () => {
      const survivors = await killAll(this.#command?.descendants ?? (() => []));
      this.#send({ type: 'ended', result: { ending, survivors } });
      return survivors;
    });
    return this.#ended;
  }
}

// Out of the reach of `pkill node`, and of every signal that is meant for the command.
process.title = 'lease-warden';
for (const signal of [...forwardedSignals(false), 'SIGTSTP']) process.on(signal, () => undefined);
new Warden(new Socket({ fd: CHANNEL_FD }));
