import { listed, shellWord } from '../core/text.js';
import { hasCrashed, type MemberRecord } from '../membership/view/record.js';
import { type Finding, groupBy } from './finding.js';
import { CHECK_PINGS, type Checkup, type Checkups, type Link } from './messages.js';

/** Of round trips, each of which risks two packets. */
const TOLERATED_LOSS = 0.12;

type Pair = readonly [from: string, to: string];
type Kind = 'LINK_CUT' | 'ONE_WAY_LINK' | 'UDP_BLOCKED' | 'TCP_BLOCKED' | 'PACKET_LOSS' | 'MTU_TOO_SMALL';

const WORDING: Record<Kind, { isMutual: boolean; problem(from: string, to: string): string; mend: string }> = {
  LINK_CUT: {
    isMutual: true,
    problem: (from, to) => `Nothing passes between ${from} and ${to}, although other members reach both.`,
    mend: 'Look at the routes and firewalls between those hosts, and at their keys.',
  },
  ONE_WAY_LINK: {
    isMutual: false,
    problem: (from, to) => `Packets from ${from} do not reach ${to}, although the other way works.`,
    mend: 'Look for an outgoing rule on the sender, or an incoming one on the receiver.',
  },
  UDP_BLOCKED: {
    isMutual: true,
    problem: (from, to) =>
      `UDP does not pass between ${from} and ${to}, although TCP does. Heartbeats are taking the slow way.`,
    mend: 'Open the gossip port for UDP, both ways.',
  },
  PACKET_LOSS: {
    isMutual: true,
    problem: (from, to) => `Half or more of the pings between ${from} and ${to} went unanswered.`,
    mend: 'Look for a faulty or congested link between those hosts.',
  },
  MTU_TOO_SMALL: {
    isMutual: true,
    problem: (from, to) =>
      `Large packets vanish between ${from} and ${to}, although small ones pass. Joining and the quorum need them.`,
    mend: 'Lower the MTU on those hosts to that of the path between them, or let ICMP’s "too big" through.',
  },
  TCP_BLOCKED: {
    isMutual: false,
    problem: (from, to) =>
      `TCP from ${from} does not reach ${to}, although UDP does. Joining, crash detection and the quorum need it.`,
    mend: 'Open the gossip port for TCP.',
  },
};

const works = (link: Link): boolean => link.datagramAnswers > 0 || link.streamAnswered;

/** Reads the checks of each member's links to each other one. */
export function linkFindings(selfId: string, tried: readonly MemberRecord[], checkups: Checkups): Finding[] {
  const allLinks = [...checkups.values()].flatMap(({ links }) => links);
  const linksTo = (id: string): Link[] => allLinks.filter(({ to }) => to === id);
  const crashed = tried.filter(hasCrashed).map(({ id }) => id);
  const own = checkups.get(selfId)?.links.filter(({ to }) => !crashed.includes(to)) ?? [];
  const lossAllOver = loss(allLinks);
  if (own.length > 0 && !own.some(works)) return [cutOff(selfId, own)];

  const unreached = tried.filter(({ id }) => linksTo(id).length > 0 && !linksTo(id).some(works));
  const broken = new Map<Kind, Pair[]>();
  for (const [from, { links }] of checkups) {
    for (const link of links) {
      const reverse = checkups.get(link.to)?.links.find(({ to }) => to === from);
      const kind = kindOf(link, reverse);
      const isExplained =
        unreached.some(({ id }) => id === link.to) ||
        ((kind === 'PACKET_LOSS' || kind === 'MTU_TOO_SMALL') && lossAllOver.length > 0) ||
        haveKeyClash(checkups.get(from), checkups.get(link.to));
      if (kind && !isExplained) broken.set(kind, [...(broken.get(kind) ?? []), [from, link.to]]);
    }
  }
  const isRunning = (id: string): boolean => id === selfId || linksTo(id).some((link) => link.datagramHeard);
  return [
    ...unreached.flatMap((record) => (isRunning(record.id) ? unreachable(record) : silent(record))),
    ...[...broken].flatMap(([kind, pairs]) => gather(kind, pairs)),
    ...lossAllOver,
  ];
}

/** One encrypts with a key that the other lacks. That looks like a firewall, and is reported as what it is. */
function haveKeyClash(a: Checkup | undefined, b: Checkup | undefined): boolean {
  const decrypts = (sender: Checkup, receiver: Checkup): boolean =>
    sender.fingerprints.slice(0, 1).every((key) => receiver.fingerprints.includes(key));
  return a !== undefined && b !== undefined && !(decrypts(a, b) && decrypts(b, a));
}

function kindOf(link: Link, reverse: Link | undefined): Kind | undefined {
  const passesBothWays = link.datagramAnswers > 0 || (link.datagramHeard && reverse?.datagramHeard);
  if (passesBothWays && link.datagramAnswers <= CHECK_PINGS / 2) return 'PACKET_LOSS';
  // With any other loss, that is the likelier cause.
  if (link.losesLargePackets && link.datagramAnswers === CHECK_PINGS) return 'MTU_TOO_SMALL';
  if (passesBothWays) return link.streamAnswered ? undefined : 'TCP_BLOCKED';
  if (link.streamAnswered) return 'UDP_BLOCKED';
  if (link.datagramHeard) return 'ONE_WAY_LINK';
  // If the far end hears this one, the fault is in the other direction, and that end reports it.
  return reverse?.datagramHeard ? undefined : 'LINK_CUT';
}

/** One finding for each member that broken links have in common, since one rule on one host is the usual cause. */
function gather(kind: Kind, pairs: readonly Pair[]): Finding[] {
  const { isMutual, problem, mend } = WORDING[kind];
  const [[hub] = []] = groupBy(pairs.flatMap((pair) => pair.map((id) => [id, id] as const)));
  if (hub === undefined) return [];
  const outward = pairs.filter(([from]) => from === hub).map(([, to]) => to);
  const inward = pairs.filter(([, to]) => to === hub).map(([from]) => from);
  const finding = (from: string[], to: string[]): Finding[] =>
    from.length > 0 && to.length > 0
      ? [{ code: kind, members: [...from, ...to], problem: problem(listed(from), listed(to)), mend }]
      : [];
  const found = isMutual
    ? finding([hub], [...new Set([...outward, ...inward])].sort())
    : [...finding([hub], outward), ...finding(inward, [hub])];
  const rest = pairs.filter((pair) => !pair.includes(hub));
  return [...found, ...gather(kind, rest)];
}

function cutOff(selfId: string, links: readonly Link[]): Finding {
  const ids = listed(links.map(({ to }) => to).sort());
  const canHear = links.some(({ datagramHeard }) => datagramHeard);
  return {
    code: 'CUT_OFF',
    members: [selfId],
    problem: canHear
      ? `This node hears others, but nothing that it sends is answered (tried ${ids}). Its view cannot be trusted.`
      : `This node reaches no other member (tried ${ids}). Unless they are all down, it is the one that is cut off, and its view cannot be trusted.`,
    mend: 'Look at this host’s network, firewall and keys, and run doctor on another node.',
  };
}

function unreachable({ id, addr }: MemberRecord): Finding {
  return {
    code: 'ADVERTISE_UNREACHABLE',
    members: [id],
    problem: `${id} is running and can send, but nobody reaches it at ${addr}.`,
    mend: 'Set its "advertise" to an address that the others can dial, and let UDP and TCP in there.',
  };
}

/** One that gossip holds SUSPECT or DEAD is reported as such. */
function silent({ id, addr, status }: MemberRecord): Finding[] {
  const problem = `${id} has just stopped answering at ${addr}.`;
  const mend = `Run "forge-cli node explain ${shellWord(id)}".`;
  return status === 'ALIVE' ? [{ code: 'MEMBER_DOWN', members: [id], problem, mend }] : [];
}

function loss(links: readonly Link[]): Finding[] {
  const open = links.filter(({ datagramAnswers }) => datagramAnswers > 0);
  const lostShare = 1 - open.reduce((sum, link) => sum + link.datagramAnswers, 0) / (open.length * CHECK_PINGS);
  if (!(lostShare > TOLERATED_LOSS)) return [];
  const problem = `${Math.round(100 * lostShare)}% of pings went unanswered on links that work.`;
  return [{ code: 'PACKET_LOSS', members: [], problem, mend: 'Look for a congested link, or full socket buffers.' }];
}
