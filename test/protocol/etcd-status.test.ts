import { expect, test } from 'vitest';
import { ALONE_MS } from '../../dist/protocol/membership/view/feed.js';
import { EtcdStatus, RIVAL_MEMORY_MS } from '../../dist/protocol/quorum/etcd-status.js';
import { DEFAULT_QUORUM_SETTINGS } from '../../dist/protocol/quorum/settings.js';

const [ACQUIRE, RENEW, RELEASE] = ['acquire', 'renew', 'release'].map((type) => ({ type }));

function statusOfN1(...updates) {
  const events = [];
  const status = new EtcdStatus('n1', DEFAULT_QUORUM_SETTINGS, (event) => events.push(event), 0);
  for (const update of updates) status.view.update(update, 0);
  return { status, events };
}

const alive = (id) => ({ event: 'member', id, addr: `${id}:7946`, status: 'ALIVE' });

test('a node acquires nothing until it has joined, or has been alone long enough for its id to be its own', () => {
  const { status } = statusOfN1();
  expect([0, ALONE_MS].map((nowMs) => status.admits(ACQUIRE, nowMs))).toEqual([false, true]);
  expect(statusOfN1({ event: 'joined' }).status.admits(ACQUIRE, 0)).toBe(true);
});

test('a cordoned node renews but does not acquire, and keeps the roster only while nobody else can', () => {
  const { status } = statusOfN1({ event: 'joined' }, alive('n1'), { event: 'cordons', ids: ['n1'] });
  expect([ACQUIRE, RENEW].map((call) => status.admits(call, 0))).toEqual([false, true]);
  expect(status.mayKeepRoster(0)).toBe(true);
  status.view.update(alive('n2'), 0);
  expect(status.mayKeepRoster(0)).toBe(false);
});

test('a node with embedded voters stops all but releases, until it has long been silent', () => {
  const { status } = statusOfN1({ event: 'joined' });
  expect([0, 1].map((nowMs) => status.heardRival('n9', nowMs))).toEqual([true, false]);
  expect(() => status.admits(RENEW, 1)).toThrow('"n9" uses embedded voters');
  expect(status.admits(RELEASE, 1)).toBe(true);
  expect(status.admits(RENEW, RIVAL_MEMORY_MS)).toBe(true);
});

test('an outage takes the leader away, and is told once', () => {
  const { status, events } = statusOfN1();
  const keeper = { id: 'n1', term: 7 };
  for (const problem of [undefined, 'etcd is down.', 'etcd is down.']) status.read({ keeper, problem }, 0);
  expect(events).toMatchObject([{ leader: 'n1', term: 7 }, { leader: null }, { code: 'ETCD_UNAVAILABLE' }]);
  expect(status.describe(true, 0)).toMatchObject({ role: 'member', quorate: false, problems: ['etcd is down.'] });
});
