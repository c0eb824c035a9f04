import { systemClock } from '../../actors/runtime/clocks.js';
import { deadlineAfter } from '../../actors/runtime/platform.js';
import { ForgeError } from '../../protocol/core/errors.js';

const MIN_REST_MS = 200;
const MAX_REST_MS = 2000;
/** A costly reading, such as that of a very large table, keeps its actor busy for a fifth of the time at most. */
const REST_PER_WORK = 4;
const ANSWER_DEADLINE_MS = 5000;

export type Reading<Value> = () => Promise<Value>;

/** However many ask, one read is under way at a time, and a rest follows it. All of them get its value or its error. */
export function shared<Value>(read: Reading<Value>): Reading<Value> {
  let answer: Promise<Value>;
  let staleAtMs = -Infinity;
  return () => {
    const startedMs = performance.now();
    if (startedMs < staleAtMs) return answer;
    staleAtMs = Infinity;
    answer = new Promise((resolve, reject) => {
      const deadline = deadlineAfter(systemClock, ANSWER_DEADLINE_MS, () => reject(tooSlow()));
      void read()
        .then(resolve, reject)
        .finally(() => {
          deadline.cancel();
          const nowMs = performance.now();
          staleAtMs = nowMs + Math.min(Math.max(REST_PER_WORK * (nowMs - startedMs), MIN_REST_MS), MAX_REST_MS);
        });
    });
    return answer;
  };
}

function tooSlow(): ForgeError {
  return new ForgeError(
    'TIMEOUT',
    `No answer came in ${ANSWER_DEADLINE_MS / 1000} s. Look for a starved CPU or a lost leader, and try again.`,
  );
}
