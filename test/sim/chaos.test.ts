import { expect, test } from 'vitest';
import { CHAOS, replayCommand } from '../../dist/sim/chaos/catalogue.js';

test.each([
  ['chaos', 40],
  ['quorum-chaos', 33],
  ['store-chaos', 33],
  ['work-chaos', 33],
  ['message-chaos', 20],
])('a quick batch of seeds breaks no rule: %s', (name, seeds) => {
  for (let seed = 1; seed <= seeds; seed++)
    expect(CHAOS[name](seed).violation, replayCommand(name, seed)).toBeUndefined();
});

test.each(Object.keys(CHAOS))('the same seed gives the same trace, and another seed another: %s', (name) => {
  expect(CHAOS[name](7, true)).toEqual(CHAOS[name](7, true));
  expect(CHAOS[name](7).traceHash).not.toBe(CHAOS[name](8).traceHash);
});
