import { afterEach, expect, test, vi } from 'vitest';
import { PHI_SPAN_MS, PhiHistory } from '../../dist/api/http/phi-history.js';
import { shared } from '../../dist/api/http/shared-reading.js';
import { Timeline } from '../../dist/api/http/timeline.js';

const member = (id, fields = {}) => ({
  ...{ event: 'member', id, status: 'ALIVE', previous: null, reason: 'joined', cordoned: false, tags: {} },
  ...fields,
});

afterEach(() => vi.useRealTimers());

test('a burst of joins is one entry, and pushes out nothing', () => {
  const timeline = new Timeline();
  timeline.record({ event: 'joined' }, 0);
  for (let index = 0; index < 1000; index++) timeline.record(member(`m${index}`), 1);
  timeline.record(member('late'), 2000);
  expect(timeline.entries).toMatchObject([
    {},
    { ids: Array.from({ length: 20 }, (_, index) => `m${index}`), count: 1000 },
    { ids: ['late'] },
  ]);
});

test('the timeline says what changed, and keeps the latest 200 entries', () => {
  const timeline = new Timeline();
  for (let index = 0; index < 500; index++) {
    timeline.record(member('n1', { previous: 'ALIVE', tags: { index } }), index);
  }
  expect(timeline.entries).toHaveLength(200);
  expect(timeline.entries.at(-1)).toMatchObject({ atMs: 499, changed: ['tags'] });
});

test('a cordon during a suspicion does not make the death planned', () => {
  const timeline = new Timeline();
  const down = { reason: 'silent', cordoned: true, planned: true };
  timeline.record(member('n2', { status: 'SUSPECT', previous: 'ALIVE', reason: 'silent', planned: false }), 0);
  timeline.record(member('n2', { ...down, status: 'SUSPECT', previous: 'SUSPECT', reason: 'updated' }), 1);
  timeline.record(member('n2', { ...down, status: 'DEAD', previous: 'SUSPECT' }), 2);
  timeline.record(member('n3', { ...down, status: 'DEAD', previous: 'ALIVE' }), 3);
  expect(timeline.entries.map(({ event }) => event.planned)).toEqual([false, false, false, true]);
});

test('members that a restarted actor tells of again have not joined again', () => {
  const timeline = new Timeline();
  timeline.record(member('n2'), 0);
  timeline.record(member('n2', { discovered: true }), 5000);
  expect(timeline.entries).toHaveLength(1);
});

test('leases push neither jobs nor members out of the timeline, which is in order of time', () => {
  const timeline = new Timeline();
  const moved = (id, kind) => ({ event: 'handover', id, kind, from: 'n1', to: 'n2' });
  timeline.record(member('n2'), 2);
  timeline.record(moved('billing', 'singleton'), 1);
  for (let index = 1; index <= 5000; index++) timeline.record(moved(`l${index}`, 'lease'), index * 1000);
  expect(timeline.entries).toHaveLength(52);
  expect(timeline.entries.slice(0, 3).flatMap(({ ids }) => ids)).toEqual(['billing', 'n2', 'l4951']);
});

test('a peer that is no longer watched keeps its trace, ended, only while that shows a spike', () => {
  const history = new PhiHistory(8);
  const figures = (id, phi, watched = true) => ({ id, phi, watched });
  history.record([figures('calm', 1), figures('lost', 50), figures('unwatched', 50, false)], 0);
  history.record([], 500);
  expect(history.traces).toEqual([
    {
      figures: figures('lost', null, false),
      points: [
        [0, 50],
        [500, null],
      ],
    },
  ]);
  history.record([], PHI_SPAN_MS + 1);
  expect(history.traces).toEqual([]);

  for (let index = 0; index < 100; index++) history.record([figures(`m${index}`, 50)], index);
  expect(history.traces).toHaveLength(20);
});

test.each([
  { workMs: 0, reads: 50 },
  { workMs: 400, reads: 5 },
])('ten seconds of constant asking cost $reads reads of $workMs ms', async ({ workMs, reads }) => {
  vi.useFakeTimers();
  const read = vi.fn(() => new Promise((resolve) => setTimeout(resolve, workMs)));
  const reading = shared(read);
  for (let elapsedMs = 0; elapsedMs < 10_000; elapsedMs += 10) {
    void reading();
    await vi.advanceTimersByTimeAsync(10);
  }
  expect(read).toHaveBeenCalledTimes(reads);
});
