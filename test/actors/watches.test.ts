import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { Watches } from '../../dist/actors/work/watches.js';

test('watches have one listener on a signal, however many share it, and none afterwards', async () => {
  const watches = new Watches(() => undefined);
  const abort = new AbortController();
  const reads = Array.from({ length: 12 }, (_, n) => watches.follow(`lease ${n}`, abort.signal).next());
  expect(getEventListeners(abort.signal, 'abort')).toHaveLength(1);
  abort.abort('enough');
  expect(await Promise.allSettled(reads)).toEqual(Array(12).fill({ status: 'rejected', reason: 'enough' }));
  expect(getEventListeners(abort.signal, 'abort')).toEqual([]);
});
