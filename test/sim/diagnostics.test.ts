import { describe, expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { CHECK_PINGS } from '../../dist/protocol/diagnostics/messages.js';
import { withDefaults } from '../../dist/protocol/membership/view/merge.js';
import { Disk } from '../../dist/sim/disk.js';

function ask(cluster, host, command) {
  const call = cluster.node(host).ask(command);
  expect(cluster.timeUntil(() => call.outcome, '6s')).toBeLessThan(6000);
  return call.outcome.value ?? call.outcome.failure;
}

const findings = (cluster, host = 'n1') =>
  ask(cluster, host, { type: 'diagnose' }).findings.map(({ code, members }) => `${code} ${members.join(' ')}`.trim());
const explain = (cluster, id) => ask(cluster, 'n1', { type: 'gatherEvidence', id });
const setFacts = (node, facts) =>
  node.ask({ type: 'reconfigure', facts: { fingerprints: [], settings: [], ...facts } });
const blockBothWays = (cluster, host, via) => cluster.cut({ from: [host], via }).cut({ to: [host], via });

describe.each([1, 2, 3])('doctor, seed %i', (seed) => {
  const five = () => simulate({ nodes: 5, seed, steadyFor: '5s' });

  test('finds nothing wrong with a healthy cluster, or with planned absences', () => {
    const cluster = five();
    expect(findings(cluster)).toEqual([]);
    cluster.node('n1').ask({ type: 'cordon', id: 'n2', reason: '' });
    expect(findings(cluster.runFor('1s').powerOff('n2').stop('n3').runFor('15s'))).toEqual([]);
  });

  test.each(['n1', 'n2', 'n3'])('names the direction of a one-way cut, from %s', (host) => {
    expect(
      findings(
        five()
          .cut({ from: ['n2'], to: ['n3'] })
          .runFor('5s'),
        host,
      ),
    ).toEqual(['ONE_WAY_LINK n2 n3']);
  });

  test('names a path that drops large packets, which gets nobody suspected', () => {
    const cluster = five()
      .cut({ from: ['n4'], overBytes: 1280 })
      .cut({ to: ['n4'], overBytes: 1280 });
    expect(findings(cluster.runFor('20s'))).toEqual(['MTU_TOO_SMALL n4 n1 n2 n3 n5']);
    expect(cluster.changes()).toEqual([]);
  });

  test('names two members that share an address, and so does the one that loses it', () => {
    const cluster = five();
    cluster.start('n6', { advertise: cluster.node('n2').addr }).runFor('20s');
    expect(findings(cluster)).toContain('ADDRESS_SHARED n2 n6');
    expect(cluster.warnings('n6')).toMatchObject([{ message: expect.stringContaining('"n2" advertises too') }]);
    expect(cluster.changes().filter(({ id, status }) => id !== 'n6' && status !== 'ALIVE')).toEqual([]);
  });

  test.each(['stop', 'kill'])('names a host that came back from a %s with its id in another case', (ending) => {
    const cluster = five()[ending]('n2').runFor('1s').start('n2', { id: 'N2', disk: new Disk() }).runFor('5s');
    expect(findings(cluster)).toContain('ID_CASE_DIFFERS N2 n2');
  });

  test('finds a link that is cut both ways', () => {
    expect(findings(five().split(['n1'], ['n3']).runFor('5s'))).toEqual(['LINK_CUT n1 n3']);
  });

  test.each(['n1', 'n4'])('tells blocked UDP from blocked TCP, on %s', (host) => {
    const others = ['n1', 'n2', 'n3', 'n4', 'n5'].filter((id) => id !== host).join(' ');
    expect(findings(blockBothWays(five(), host, 'datagram').runFor('5s'))).toEqual([`UDP_BLOCKED ${host} ${others}`]);
    const [first, ...rest] = ask(blockBothWays(five(), host, 'stream').runFor('5s'), 'n1', {
      type: 'diagnose',
    }).findings;
    expect([first.code, first.members.toSorted(), rest]).toEqual(['TCP_BLOCKED', ['n1', 'n2', 'n3', 'n4', 'n5'], []]);
  });

  test('reports on the links as they are, while an earlier run is still under way', () => {
    const cluster = five();
    cluster.node('n2').ask({ type: 'diagnose' });
    blockBothWays(cluster.runFor('100ms'), 'n4', 'datagram');
    expect(findings(cluster)).toEqual(['UDP_BLOCKED n4 n1 n2 n3 n5']);

    cluster.node('n2').ask({ type: 'diagnose' });
    expect(findings(cluster.runFor('1s').heal())).toEqual([]);
  });

  test.each([1500, 2000, 2500])('does not blame TCP for the stream that a run %i ms earlier left stuck', (agoMs) => {
    const cluster = blockBothWays(five(), 'n3', 'stream').runFor('4s');
    cluster.node('n2').ask({ type: 'diagnose' });
    expect(findings(cluster.runFor(agoMs).heal())).toEqual([]);
  });

  test.each([700, 1500, 2500])('does not take a pause of %i ms for a slow link', (pauseMs) => {
    const cluster = five();
    for (const node of cluster.up) setFacts(node, { settings: [{ name: 'quorum.electionTimeoutMs', value: '1000' }] });
    cluster.pause('n5').clock.after(pauseMs, () => cluster.resume('n5'));
    expect(findings(cluster).filter((finding) => finding !== 'STALLS n5')).toEqual([]);
  });

  test('run on every node at once answers each, for about the pings of one run', () => {
    const cluster = simulate({ nodes: 16, seed, steadyFor: '5s' });
    let pings = 0;
    cluster.network.tap = (bytes, { body }, { via }) => {
      if (body.type === 'ping' && via === 'datagram') pings++;
      return bytes;
    };
    const calls = cluster.up.map((node) => node.ask({ type: 'diagnose' }));
    cluster.timeUntil(() => calls.every(({ outcome }) => outcome), '6s');

    for (const { outcome } of calls) expect([outcome.value.checked.length, outcome.value.findings]).toEqual([16, []]);
    expect(pings).toBeLessThan(1.5 * 16 * 15 * CHECK_PINGS);
  });

  test('sees that this node is the one cut off, before gossip has', () => {
    expect(findings(five().isolate('n1'))).toEqual(['CUT_OFF n1']);
    expect(findings(five().isolate('n1').runFor('30s'))).toEqual(['CUT_OFF n1']);
  });

  test('names an advertised address that nobody reaches, from there and from elsewhere', () => {
    const cluster = five().start('n6', { advertise: '10.9.9.9:7946' }).runFor('15s');
    for (const host of ['n1', 'n6']) expect(findings(cluster, host)).toEqual(['ADVERTISE_UNREACHABLE n6']);
  });

  test('reports a member that is down, a stall, and loss', () => {
    expect(findings(five().kill('n2').pause('n3').runFor('2s').resume('n3').runFor('1s'))).toEqual([
      'MEMBER_DOWN n2',
      'STALLS n3',
    ]);
    expect(findings(five().setLinkProfile({ loss: 0.12 }))).toContain('PACKET_LOSS');
  });
});

test('doctor names the odd one out in keys and settings, and timings that the round trip does not allow', () => {
  const cluster = simulate({ nodes: 4, seed: 1, linkProfile: { delayMs: 125, jitterMs: 0 } });
  const timeout = (value) => [{ name: 'quorum.electionTimeoutMs', value }];
  for (const node of cluster.up)
    setFacts(node, {
      fingerprints: node.id === 'n2' ? ['b', 'a'] : ['a', 'b'],
      settings: timeout(node.id === 'n3' ? '2000' : '1000'),
    });
  expect(findings(cluster)).toEqual([
    'KEYS_DIFFER n2',
    'SETTINGS_DIFFER n3',
    expect.stringMatching(/^TIMING_TOO_TIGHT/),
  ]);
});

test('doctor says why a node has not joined', () => {
  const cluster = simulate({ nodes: 2, seed: 1 })
    .start('n3', { seeds: ['gone.test:7946'] })
    .runFor('1s');
  expect(findings(cluster, 'n3')).toEqual(['NOT_JOINED n3']);
});

test('doctor does no more work in a larger cluster', () => {
  const cluster = simulate({ nodes: 60, seed: 1, steadyFor: '1s' });
  let queries = 0;
  cluster.network.tap = (bytes, { body }) => {
    if (body.type === 'query') queries++;
    return bytes;
  };
  expect(ask(cluster, 'n1', { type: 'diagnose' })).toMatchObject({
    members: 60,
    checked: { length: 16 },
    findings: [],
  });
  expect(queries).toBeLessThanOrEqual(15 * 5);
});

describe('explain', () => {
  const eight = () => simulate({ nodes: 8, seed: 1 });

  test('shows what each watcher sees of a healthy member, around a cut link', () => {
    const cluster = eight();
    const far = cluster
      .node('n1')
      .membership.table.watchersOf('n2')
      .find(({ id }) => id !== 'n1');
    const { summary, watchers, reports } = explain(cluster.split(['n1'], [far.id]), 'n2');
    expect([summary, reports]).toEqual([expect.stringContaining('5 of its 5 watchers'), []]);
    for (const { sees } of watchers)
      expect(sees).toMatchObject({ status: 'ALIVE', watched: true, meanMs: expect.closeTo(1000, -3) });
  });

  test('names a watcher that hears the member only through others', () => {
    const cluster = simulate({ nodes: 5, seed: 1 });
    expect(explain(cluster, 'n2').summary).not.toContain('only through');
    cluster.split(['n2'], ['n3']).runFor('6s');
    expect(explain(cluster, 'n2').summary).toContain('It reaches n3 only through other members');
  });

  test('tells a crash from silence from a goodbye', () => {
    const cluster = eight().kill('n2').runFor('1s').powerOff('n3').runFor('12s').stop('n4').runFor('1s');
    const [crashed, silent, left] = ['n2', 'n3', 'n4'].map((id) => explain(cluster, id));
    expect([crashed.summary, silent.summary, left.summary]).toEqual([
      expect.stringContaining('Its process has ended'),
      expect.stringContaining('gone silent'),
      expect.stringContaining('said goodbye'),
    ]);
    expect(crashed.reports[0]).toMatchObject({ refused: true, agoMs: expect.closeTo(13_950, -2.5) });
    expect(silent.watchers.filter(({ sees }) => sees.phi > 8).length).toBeGreaterThan(2);
  });

  test('keeps the reports of a suspicion that was refuted', () => {
    const { member, reports } = explain(eight().pause('n2').runFor('3s').resume('n2').runFor('1s'), 'n2');
    expect([member.incarnation, reports.length, reports[0].incarnation]).toEqual([2, 5, 1]);
  });

  test('doubts this node when no watcher answers', () => {
    expect(explain(eight().isolate('n1'), 'n2').summary).toContain('this node may be the one that is cut off');
  });

  test('refuses an unknown member', () => expect(explain(eight(), 'n9').code).toBe('UNKNOWN_MEMBER'));
});

test('the key listing names who holds and encrypts with each, and who did not answer', () => {
  const cluster = simulate({ nodes: 5, seed: 1, steadyFor: '1s' });
  for (const node of cluster.up) setFacts(node, { fingerprints: node.id === 'n2' ? ['new', 'old'] : ['old'] });
  blockBothWays(cluster, 'n3', 'datagram').stop('n4').runFor('1s').powerOff('n5');
  expect(ask(cluster, 'n1', { type: 'listKeys', expected: ['n1', 'reaped'] })).toEqual({
    members: 6,
    keys: [
      { fingerprint: 'old', heldBy: ['n1', 'n2', 'n3'], sealing: ['n1', 'n3'] },
      { fingerprint: 'new', heldBy: ['n2'], sealing: ['n2'] },
    ],
    unanswered: ['n4', 'n5', 'reaped'],
  });
});

test('the key listing takes no longer when hundreds are silent, and misses nobody who can answer', () => {
  const cluster = simulate({ nodes: 3, seed: 1 });
  const { membership } = cluster.node('n1');
  for (let n = 0; n < 999; n++)
    membership.table.merge(withDefaults({ id: `m${n}`, addr: cluster.freshAddr(), incarnation: 1, status: 'ALIVE' }));
  for (const node of cluster.up) setFacts(node, { fingerprints: ['old'] });
  const { keys, unanswered } = ask(cluster, 'n1', { type: 'listKeys', expected: [] });
  expect(keys[0].heldBy).toEqual(['n1', 'n2', 'n3']);
  expect(unanswered).toHaveLength(999);
});

describe('advice', () => {
  const diagnosis = (cluster) => ask(cluster, 'n1', { type: 'diagnose' }).findings;

  test('on the small side of a partition is to forget nobody', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).split(['n1', 'n4'], ['n2', 'n3', 'n5']).runFor('20s');
    expect(diagnosis(cluster)).toMatchObject([{ code: 'MEMBER_DOWN', mend: expect.stringContaining('partition') }]);
  });

  test('to the survivor of a pair blames the one that crashed', () => {
    expect(findings(simulate({ nodes: 2, seed: 1 }).kill('n2').runFor('1s'))).toEqual(['MEMBER_DOWN n2']);
  });

  test('can be pasted into a shell whatever the id', () => {
    const id = "it's $(odd)";
    const [{ mend }] = diagnosis(simulate({ nodes: 3, seed: 1 }).start(id).runFor('2s').kill(id).runFor('1s'));
    expect(mend).toContain(`node explain 'it'\\''s $(odd)'`);
  });

  test('on heavy loss names the link', () => {
    const cluster = simulate({ nodes: 5, seed: 1 });
    cluster.network.tap = (bytes, { from, to }, { via }) =>
      from === 'n4' && to === 'n5' && via === 'datagram' && cluster.random() < 0.7 ? undefined : bytes;
    expect(findings(cluster)).toEqual(['PACKET_LOSS n4 n5']);
  });

  test('on a key promoted too early does not blame a firewall', () => {
    const cluster = blockBothWays(simulate({ nodes: 3, seed: 1 }), 'n3', 'datagram');
    for (const node of cluster.up) setFacts(node, { fingerprints: node.id === 'n3' ? ['new', 'old'] : ['old'] });
    expect(findings(cluster)).toEqual(['KEYS_DIFFER n3']);
  });

  test('from a node that has long been cut off does not blame a healthy member', () => {
    expect(explain(simulate({ nodes: 5, seed: 1 }).isolate('n1').runFor('20s'), 'n2').summary).toContain(
      'the one that is cut off',
    );
  });

  test('on a suspect that can be heard points at its address', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).start('n6', { advertise: '10.9.9.9:7946' }).runFor('7s');
    expect(explain(cluster, 'n6')).toMatchObject({
      member: { status: 'SUSPECT' },
      summary: expect.stringContaining('"advertise"'),
    });
  });
});
