import type { ErrorCode } from '../core/errors.js';
import { drawId } from '../core/random.js';
import type { Reply } from '../core/runtime.js';
import type { Timer } from '../core/timers.js';
import { WAIT_MS } from '../leases/wait-queue.js';
import { CATCH_UP_MS } from './configuration-changes.js';
import type { Context } from './context.js';
import type { Call, LeaseCall, Request, Response } from './messages.js';
import { patienceMs } from './settings.js';

/** In election timeouts. */
const RESEND = 0.5;

interface OpenCall {
  readonly serial: number;
  readonly call: Call;
  readonly reply: Reply;
  readonly deadline: Timer;
  resend?: Timer;
  /** Attempts that have not been turned away untouched. */
  attemptsInDoubt: number;
}

/** Takes this node's calls to whoever leads, again after a change of leader, and gives up in bounded time. */
export class LeaderClient {
  readonly #context: Context;
  readonly #send: (leader: string, request: Request) => void;
  readonly #open = new Map<number, OpenCall>();
  readonly #acquiring = new Map<string, OpenCall>();
  readonly #id: number;
  #serials = 0;
  #leader: string | undefined;

  constructor(context: Context, send: (leader: string, request: Request) => void) {
    this.#context = context;
    this.#send = send;
    this.#id = drawId(context.runtime.random);
  }

  call(call: Call, reply: Reply): void {
    const { runtime, settings } = this.#context;
    const leadersOwnMs = call.type === 'acquire' ? 1.25 * WAIT_MS : call.type === 'addVoter' ? CATCH_UP_MS : 0;
    const deadline = runtime.after(patienceMs(settings) + leadersOwnMs, () => this.#giveUp(open));
    const open: OpenCall = { serial: ++this.#serials, call, reply, deadline, attemptsInDoubt: 0 };
    if (call.type === 'release') this.#withdraw(claimOf(call));
    if (call.type === 'acquire') this.#acquiring.set(claimOf(call), open);
    this.#open.set(open.serial, open);
    if (call.type === 'addVoter') runtime.after(patienceMs(settings), () => !this.#leader && this.#giveUp(open));
    this.#attempt(open);
  }

  leaderChanged(leader: string | undefined): void {
    this.#leader = leader;
    for (const open of [...this.#open.values()]) this.#attempt(open);
  }

  onResponse({ caller, serial, result }: Response): void {
    const { settings } = this.#context;
    const open = caller === this.#id ? this.#open.get(serial) : undefined;
    if (!open) return;
    if (result.type === 'notLeader') {
      if (!result.mayHaveActed) open.attemptsInDoubt--;
      // A voter hears a new leader a moment before it serves.
      this.#attemptAfter(open, settings.heartbeatMs / 5);
    } else {
      this.#close(open);
      open.reply(
        result.type === 'failed'
          ? { failure: { code: result.code as ErrorCode, message: result.message } }
          : { value: result },
      );
    }
  }

  /** Asked again after its release, a claim would be granted a lease that nobody holds. */
  #withdraw(claim: string): void {
    const open = this.#acquiring.get(claim);
    if (open && this.#close(open)) open.reply({ value: { type: 'notHeld' } });
  }

  #attempt(open: OpenCall): void {
    const { settings } = this.#context;
    const { serial, call } = open;
    open.resend?.cancel();
    if (!this.#leader || !this.#open.has(serial)) return;
    this.#attemptAfter(open, RESEND * settings.electionTimeoutMs + (call.type === 'acquire' ? WAIT_MS : 0));
    this.#send(this.#leader, { type: 'request', caller: this.#id, serial, isRetry: open.attemptsInDoubt++ > 0, call });
  }

  #attemptAfter(open: OpenCall, delayMs: number): void {
    open.resend?.cancel();
    open.resend = this.#context.runtime.afterAbout(delayMs, () => this.#attempt(open));
  }

  #giveUp(open: OpenCall): void {
    if (!this.#close(open)) return;
    const remedy = '"forge-cli quorum status" shows the voters: bring a majority back';
    open.reply({
      failure:
        open.attemptsInDoubt > 0 && open.call.type !== 'listLeases'
          ? {
              code: 'OUTCOME_UNKNOWN',
              message: `The leader was lost before it answered, so the outcome is unknown. ${remedy}, then check.`,
            }
          : {
              code: 'NO_QUORUM',
              message: `No leader can be reached, and nothing was changed. ${remedy}, then try again.`,
            },
    });
  }

  #close(open: OpenCall): boolean {
    if (open.call.type === 'acquire') this.#acquiring.delete(claimOf(open.call));
    open.deadline.cancel();
    open.resend?.cancel();
    return this.#open.delete(open.serial);
  }
}

function claimOf({ name, claim }: LeaseCall): string {
  return `${name}\n${claim}`;
}
