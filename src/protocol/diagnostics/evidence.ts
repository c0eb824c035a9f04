import { listed } from '../core/text.js';
import type { Member } from '../membership/view/listing.js';
import type { MemberRecord } from '../membership/view/record.js';
import type { Observation } from './messages.js';
import type { DatedReport } from './suspicion-history.js';

const RELAYED_AFTER_GAPS = 3;

export interface WatcherView {
  readonly id: string;
  /** `null` if it did not answer. */
  readonly sees: Omit<Observation, 'type'> | null;
}

/** Why a member has its status. */
export interface Evidence {
  readonly member: Member;
  /** In plain words, with what to do. */
  readonly summary: string;
  readonly threshold: number;
  /** The reports that make a majority. */
  readonly majority: number;
  readonly reports: readonly DatedReport[];
  readonly watchers: readonly WatcherView[];
}

type Grounds = Omit<Evidence, 'summary'>;

/** Is it dead, slow or cut off, and who says so? */
export function summarise(record: MemberRecord, evidence: Grounds, selfId: string, hearsNobody: boolean): string {
  const { member, watchers } = evidence;
  const others = watchers.filter(({ id }) => id !== selfId);
  const isUnconfirmed = others.length > 0 && others.every(({ sees }) => sees === null);
  if (hearsNobody)
    return 'This node hears no other member, so it may well be the one that is cut off, and its view cannot be trusted. Run "forge-cli doctor" here, and this command on another node.';
  return [
    member.cordoned &&
      member.status !== 'ALIVE' &&
      (member.planned ? 'It is cordoned, so this is planned.' : 'It is cordoned, so it is kept until it returns.'),
    record.status === 'ALIVE' ? whyAlive(evidence) : whyDown(record, evidence),
    isUnconfirmed && 'No other watcher answered, so this node may be the one that is cut off: run "forge-cli doctor".',
    member.cordoned && member.status === 'ALIVE' && 'It is cordoned, so it is given no new work.',
    member.status === 'ALIVE' &&
      !member.ready &&
      'It is not ready: its program has said so, or its main thread is stuck. It is slow or busy, not dead.',
  ]
    .filter(Boolean)
    .join(' ');
}

function whyAlive({ watchers, threshold }: Grounds): string {
  if (watchers.length === 0) return 'It is the only live member, so nobody watches it.';
  const content = watchers.filter(
    ({ sees }) => sees?.status === 'ALIVE' && sees.lastHeardMs !== null && (sees.phi ?? 0) <= threshold,
  );
  // A relayed answer keeps phi low, while the last direct word grows old.
  const relayed = content.filter(
    ({ sees }) => sees?.meanMs && (sees.lastHeardMs ?? 0) > RELAYED_AFTER_GAPS * sees.meanMs,
  );
  const detour =
    relayed.length > 0
      ? ` It reaches ${listed(relayed.map(({ id }) => id))} only through other members: run "forge-cli doctor".`
      : '';
  return `It is running: ${content.length} of its ${watchers.length} watchers hear its heartbeats on time.${detour}`;
}

function whyDown({ status, verdict, reports }: MemberRecord, { watchers, majority }: Grounds): string {
  if (verdict === 'left') return 'It was stopped on purpose, and said goodbye.';
  const names = (refused: boolean): string =>
    reports.flatMap((report) => (report.refused === refused ? report.by : [])).join(', ');
  // No member is suspected within half a gap of falling silent.
  const gaps = status === 'DEAD' ? 2 : 0.5;
  const hearers = watchers.filter(({ sees }) => (sees?.lastHeardMs ?? Infinity) < gaps * (sees?.meanMs ?? 1000));
  const next =
    status === 'SUSPECT'
      ? ` It has ${reports.length} ${reports.length === 1 ? 'report' : 'reports'} against it, where ${majority} make a majority, and is DEAD soon unless it answers.`
      : '';
  if (names(true))
    return `Its process has ended while its host is up: its port refused ${names(true)}. See its log, and start it again.${next}`;
  const silentTo = names(false)
    ? `It has gone silent to ${names(false)}`
    : 'Another node has passed on that it is silent';
  if (hearers.length > 0) {
    return `${silentTo}, yet ${hearers.map(({ id }) => id).join(', ')} can hear it: it is running, and can send but not be reached. Check its "advertise", and what filters its incoming traffic.`;
  }
  return `${silentTo}, and its port has refused nobody: its host is down, or it is frozen or cut off. Look at the host, and run "forge-cli doctor" there.${next}`;
}
