// A tick cannot be timed from outside a node, so this one steps the protocol by hand, on the same table.
import { BLANK_STATE } from '../../dist/protocol/membership/io.js';
import { Membership } from '../../dist/protocol/membership/membership.js';
import { phiOfEach } from '../../dist/protocol/membership/view/phi.js';
import { DEFAULT_SETTINGS } from '../../dist/protocol/membership/view/settings.js';
import { DIGESTS_FOR_PHI, rumoursOf } from './crowd.js';
import { ackOf, BOOT, HOLDER, messageFrom } from './peer.js';

const ADDR = '127.0.0.1:1';
const OPTIONS = {
  ...{ cluster: 'forge', id: HOLDER, boot: BOOT, addr: '127.0.0.1:2', tags: {}, ready: true, seeds: [], facts: {} },
  ...{ settings: DEFAULT_SETTINGS, saved: BLANK_STATE, stuckAfterMs: 60_000, startedAtMs: 0 },
};

/** For each tick: gathering every member's figures, working out phi, and taking the results in. */
export function tickTimesMs(members, ticks) {
  let nowMs = 0;
  const membership = new Membership(OPTIONS, Math.random, nowMs);
  const timesMs = [];
  const hear = (from, body) =>
    step({ type: 'received', route: { via: 'datagram', addr: ADDR }, message: messageFrom(from, body) });

  function step(input) {
    const startMs = performance.now();
    const effects = membership.step(input, nowMs);
    const assess = effects.find(({ type }) => type === 'assess');
    if (assess) {
      step({ type: 'assessed', tick: assess.tick, phis: phiOfEach(assess.figures) });
      if (assess.figures.length === 3 * (members - 1)) timesMs.push(performance.now() - startMs);
    }
    for (const { message } of effects) if (message?.body.type === 'ping') hear(message.to, ackOf(message.body));
  }

  const view = rumoursOf(members - 1, ADDR);
  hear(view[0].record.id, { type: 'gossipResponse', view, cordons: [], isLast: true });
  for (; nowMs < DIGESTS_FOR_PHI; nowMs++) {
    for (const { record } of view) hear(record.id, { type: 'digest', hash: membership.table.digest, isReply: false });
  }
  while (timesMs.length < ticks) {
    if (nowMs > 10_000 * ticks) throw new Error('The detector never ticked over every member');
    nowMs = Math.max(nowMs, membership.wakeAtMs);
    step({ type: 'tick' });
  }
  return timesMs;
}
