/** Fires on a second expiry: after the host has blocked its thread, timers run before the answer that is waiting. */
export function deadlineAfter(delayMs: number, expire: () => void): NodeJS.Timeout {
  let halves = 0;
  const timer = setInterval(() => {
    if (++halves < 2) return;
    clearInterval(timer);
    expire();
  }, delayMs / 2);
  return timer;
}
