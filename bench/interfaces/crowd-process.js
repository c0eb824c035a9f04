// The scripted members. They answer questions and messages as healthy ones would, so that nothing waits for a timeout.
import { CHECK_PINGS } from '../../dist/protocol/diagnostics/messages.js';
import { packFrame, unpackFrame } from '../../dist/wire/packets.js';
import { until } from '../../lab/until.js';
import { serve } from '../kit/remote.js';
import { Crowd } from '../scale/crowd.js';
import { openPeer } from '../scale/peer.js';

const LINK = { datagramAnswers: CHECK_PINGS, streamAnswered: true, datagramHeard: true, roundTripMs: 1 };
const SEES = { status: 'ALIVE', lastHeardMs: 1, watched: true, samples: 100, meanMs: 500, stdDevMs: 1, phi: 0 };
/** The leader's word and the roster go from neighbour to neighbour, so the scripted ones must pass them on. */
const SPREAD = /"type":"(notice|noticeRequest|leaderBeat|rosterRequest|rosterPage)"/;

/** The real node's own, so that they have its key and its settings. */
let checkup;

const STATEMENTS = {
  keys: () => ({ type: 'keys', fingerprints: checkup.fingerprints }),
  observation: () => ({ type: 'observation', ...SEES, peakPhi: 0, roundTripMs: 1 }),
  checkup: ({ targets }, self) => ({
    ...checkup,
    links: targets.filter(({ id }) => id !== self).map(({ id }) => ({ to: id, ...LINK, losesLargePackets: false })),
  }),
};

/** A way to the voter and one to the node that is asked, by their ids. */
const peers = new Map();

function answer(body, { from, to, reply }) {
  const { type, nonce, of, question } = body;
  if (type === 'query') reply({ type: 'queryReply', nonce, statement: STATEMENTS[question.type](question, of) });
  if (type === 'queryReply') checkup = body.statement;
  if (type === 'messages')
    reply({ type, packed: packFrame(unpackFrame(body.packed).flatMap((packet) => echo(packet, to))) });
  if (type === 'quorum' && peers.has(from) && SPREAD.test(body.json)) {
    for (const [id, peer] of peers) if (id !== from) peer.send('stream', 'member-0', body);
  }
}

function echo(packet, member) {
  if (packet.type === 'request') return { type: 'answer', id: packet.id, member, body: packet.body };
  if (packet.type === 'mark') return { type: 'ack', bytes: packet.bytes };
  return ['hello', 'bye'].includes(packet.type) ? packet : [];
}

serve({
  async gather(count, keys, asked, voter) {
    for (const node of [asked, voter])
      peers.set(node.id, await openPeer({ ...node, keys }, (body, _, route) => answer(body, route)));
    peers
      .get(asked.id)
      .send('stream', 'asker', { type: 'query', nonce: 1, of: asked.id, question: { type: 'checkup', targets: [] } });
    await until(() => checkup, 'a checkup');
    await Crowd.gather(count, { ...asked, keys }, answer);
  },
});
