import type { Reply } from '../../protocol/core/operations.js';
import type { Answer, Asked, Machine, Tick } from '../../protocol/core/runtime.js';
import type { Clock, ClockTimer } from './platform.js';

/** Runs a protocol machine on a clock. Every step is synchronous, so no state is ever held across I/O. */
export class Driver<Input, Effect extends { readonly type: string }> {
  readonly #replies = new Map<number, Reply>();
  #lastCallId = 0;
  #timer: ClockTimer | undefined;
  #wakeAtMs = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly machine: Machine<Input, Effect>,
    private readonly perform: (effect: Exclude<Effect, Answer>) => void,
    private readonly afterStep?: () => void,
  ) {}

  step(input: Input | Tick): void {
    const effects = this.machine.step(input, this.clock.nowMs);
    for (const effect of effects) if (effect.type !== 'answer') this.perform(effect as Exclude<Effect, Answer>);
    this.afterStep?.();
    this.#setTimer();
    // Last, so that all that a call has caused is on its way before its caller goes on.
    for (const effect of effects) if (effect.type === 'answer') this.#answer(effect as unknown as Answer);
  }

  call(call: Extract<Input, Asked<unknown>>['call'], reply: Reply): void {
    const callId = ++this.#lastCallId;
    this.#replies.set(callId, reply);
    this.step({ type: 'call', callId, call } as Input);
  }

  #answer({ callId, outcome }: Answer): void {
    const reply = this.#replies.get(callId);
    if (!reply) throw new Error(`Call ${callId} was answered twice`);
    this.#replies.delete(callId);
    reply(outcome);
  }

  #setTimer(): void {
    const { wakeAtMs } = this.machine;
    // Most timers are cancelled within a millisecond, so one that has become too early is left to run.
    if (wakeAtMs >= this.#wakeAtMs) return void this.#timer?.hold?.(wakeAtMs < Infinity);
    this.#timer?.cancel();
    this.#wakeAtMs = wakeAtMs;
    this.#timer = this.clock.at(wakeAtMs, () => {
      this.#wakeAtMs = Infinity;
      if (this.machine.wakeAtMs > Math.max(wakeAtMs, this.clock.nowMs)) this.#setTimer();
      else this.step({ type: 'tick' });
    });
  }
}
