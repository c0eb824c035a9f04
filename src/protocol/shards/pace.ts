// When a group may move shards for balance. In a rollout that starts each new instance first, the best move is none until
// the old one stops, when all that it had goes to the new one. So the balance waits while members come and go. How long a
// rollout keeps the two side by side is learnt from its first step, and is kept in the log, since the leader is rolled too.

export const BALANCE_AFTER_MS = 2000;
/** The longest wait, whether for a slow rollout or for members that never stop changing. */
export const MAX_WAIT_MS = 60_000;

export class Pace {
  #changedAtMs: number;
  #unbalancedSinceMs = Infinity;
  /** The seat that began this step of a rollout, if it is one. */
  #surge: { readonly seat: number; readonly atMs: number } | undefined;

  constructor(
    public balanceAfterMs: number,
    nowMs: number,
  ) {
    this.#changedAtMs = nowMs;
  }

  /** A seat has come to others. If they have only just come themselves, the service is starting, and not being rolled. */
  joined(seat: number, nowMs: number): void {
    const isRolling = this.balanceAfterMs > BALANCE_AFTER_MS;
    if (isRolling || nowMs - this.#changedAtMs >= BALANCE_AFTER_MS) this.#surge = { seat, atMs: nowMs };
  }

  leaving(seat: number, nowMs: number): void {
    const { seat: younger = 0, atMs = nowMs } = this.#surge ?? {};
    if (seat >= younger || nowMs - atMs > MAX_WAIT_MS) return;
    this.#surge = undefined;
    const waitMs = Math.round(BALANCE_AFTER_MS + 2 * (nowMs - atMs));
    this.balanceAfterMs = Math.min(MAX_WAIT_MS, Math.max(this.balanceAfterMs, waitMs));
  }

  changed(nowMs: number): void {
    this.#changedAtMs = nowMs;
  }

  /** Takes in how the last plan found the group. */
  observe(isBalanced: boolean, nowMs: number): void {
    this.#unbalancedSinceMs = isBalanced ? Infinity : Math.min(this.#unbalancedSinceMs, nowMs);
    if (nowMs - this.#changedAtMs > MAX_WAIT_MS) this.balanceAfterMs = BALANCE_AFTER_MS;
  }

  /** A silent seat's shards may be orphans soon, and fill the gap with no move at all. */
  mayBalance(hasSilentOwner: boolean, nowMs: number): boolean {
    const isCalm = !hasSilentOwner && nowMs - this.#changedAtMs >= this.balanceAfterMs;
    return isCalm || nowMs - this.#unbalancedSinceMs >= MAX_WAIT_MS;
  }
}
