import { expect, test } from 'vitest';
import { EtcdStanding, RIVAL_MEMORY_MS } from '../../src/protocol/quorum/etcd-standing.js';
import { ALONE_MS, DEFAULT_QUORUM_SETTINGS } from '../../src/protocol/quorum/settings.js';

const [ACQUIRE, RENEW, RELEASE] = ['acquire', 'renew', 'release'].map((type) => ({ type }));

function standingOfN1(...updates) {
  const events = [];
  const standing = new EtcdStanding('n1', DEFAULT_QUORUM_SETTINGS, (event) => events.push(event), 0);
  for (const update of updates) standing.directory.update(update, 0);
  return { standing, events };
}

const alive = (id) => ({ kind: 'member', id, addr: `${id}:7946`, status: 'ALIVE' });

test('a node acquires nothing until it has joined, or has been alone long enough for its id to be its own', () => {
  const { standing } = standingOfN1();
  expect([0, ALONE_MS].map((nowMs) => standing.admits(ACQUIRE, nowMs))).toEqual([false, true]);
  expect(standingOfN1({ kind: 'joined' }).standing.admits(ACQUIRE, 0)).toBe(true);
});

test('a cordoned node renews but does not acquire, and keeps the roster only while nobody else can', () => {
  const { standing } = standingOfN1({ kind: 'joined' }, alive('n1'), { kind: 'cordons', ids: ['n1'] });
  expect([ACQUIRE, RENEW].map((call) => standing.admits(call, 0))).toEqual([false, true]);
  expect(standing.mayKeepRoster(0)).toBe(true);
  standing.directory.update(alive('n2'), 0);
  expect(standing.mayKeepRoster(0)).toBe(false);
});

test('a node with embedded voters stops all but releases, until it has long been silent', () => {
  const { standing } = standingOfN1({ kind: 'joined' });
  expect([0, 1].map((nowMs) => standing.heardRival('n9', nowMs))).toEqual([true, false]);
  expect(() => standing.admits(RENEW, 1)).toThrow('"n9" uses embedded voters');
  expect(standing.admits(RELEASE, 1)).toBe(true);
  expect(standing.admits(RENEW, RIVAL_MEMORY_MS)).toBe(true);
});

test('an outage takes the leader away, and is told once', () => {
  const { standing, events } = standingOfN1();
  const keeper = { id: 'n1', term: 7 };
  for (const problem of [undefined, 'etcd is down.', 'etcd is down.']) standing.read({ keeper, problem }, 0);
  expect(events).toMatchObject([{ leader: 'n1', term: 7 }, { leader: null }, { code: 'ETCD_UNAVAILABLE' }]);
  expect(standing.describe(true, 0)).toMatchObject({ role: 'member', quorate: false, problems: ['etcd is down.'] });
});
