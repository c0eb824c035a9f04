import type { Explanation, Holdings } from '../api/operations.js';
import { printable } from '../protocol/core/text.js';
import type { WatcherView } from '../protocol/diagnostics/evidence.js';
import type { PastChange } from '../protocol/diagnostics/history.js';
import type { DatedReport } from '../protocol/diagnostics/suspicion-history.js';
import { leasesText } from './lease-commands.js';
import { allNotesText, notesText, phiText, statusText } from './member-text.js';
import { paint, type Style } from './output.js';
import { rangesText } from './shard-commands.js';
import { duration, table } from './table.js';

export function explanationText(explanation: Explanation): string {
  const { member, summary, threshold, watchers, reports, changes, flapsLastHour, holds } = explanation;
  const status = statusText(member.status);
  const notes = printable(allNotesText(member));
  const headline = `${paint('bold', printable(member.id))} at ${printable(member.addr)} is ${status}, at incarnation ${member.incarnation}`;
  const isAnswered = reports.some(({ incarnation }) => incarnation < member.incarnation);
  const rule = `suspicion needs phi over ${threshold}, and an unanswered probe`;
  const reportsTitle = isAnswered ? 'The last reports, which it has since answered' : 'Reports';
  const flaps = `${flapsLastHour} ${flapsLastHour === 1 ? 'flap' : 'flaps'}`;
  const sections = [
    `${headline}${notes && ` (${notes})`}.\n${printable(summary)}`,
    watchers.length > 0 && section(`Watchers (${rule})`, watcherTable(watchers, threshold)),
    reports.length > 0 && section(reportsTitle, reports.map(reportLine).join('\n')),
    holds !== undefined && section('Holds', holdingsText(holds)),
    section(`Recent changes (${flaps} in the last hour)`, changes.map(changeLine).join('\n')),
  ];
  return sections.filter(Boolean).join('\n\n');
}

function section(title: string, body: string): string {
  return `${paint('bold', title)}\n${body.replace(/^/gm, '  ')}`;
}

function holdingsText(holds: Holdings | null): string {
  if (!holds) return 'Not known, since no leader can be asked. See "forge-cli quorum status".';
  const groups = holds.shards.map(({ group, shards, moving }) => {
    const moves = moving.length > 0 ? `, of which ${moving.length} moving` : '';
    return `${shards.length} of the shards of ${printable(group)} (${rangesText(shards)})${moves}`;
  });
  return [...(holds.leases.length > 0 ? [leasesText(holds.leases)] : []), ...groups].join('\n') || 'No lease or shard.';
}

function watcherTable(watchers: readonly WatcherView[], threshold: number): string {
  const gap = ({ sees }: WatcherView): string =>
    sees?.meanMs ? `${Math.round(sees.meanMs)} ± ${Math.round(sees.stdDevMs ?? 0)}ms` : '-';
  const roundTrip = ({ sees }: WatcherView): string => (sees?.roundTripMs ? `${sees.roundTripMs.toFixed(1)}ms` : '-');
  const alarm = ({ sees }: WatcherView): Style | undefined => ((sees?.phi ?? 0) > threshold ? 'red' : undefined);
  return table<WatcherView>(watchers, [
    { title: 'WATCHER', text: ({ id }) => id },
    { title: 'HOLDS IT', text: ({ sees }) => sees?.status ?? 'no answer' },
    { title: 'LAST HEARD', isNumber: true, text: ({ sees }) => duration(sees?.lastHeardMs ?? null) },
    { title: 'PHI', isNumber: true, text: ({ sees }) => phiText(sees?.phi ?? null), style: alarm },
    { title: 'PEAK', isNumber: true, text: ({ sees }) => phiText(sees?.peakPhi ?? null) },
    { title: 'USUAL GAP', isNumber: true, text: gap },
    { title: 'SAMPLES', isNumber: true, text: ({ sees }) => String(sees?.samples ?? '-') },
    { title: 'ROUND TRIP', isNumber: true, text: roundTrip },
  ]);
}

function ago(agoMs: number): string {
  return paint('dim', `${duration(agoMs).padStart(6)} ago`);
}

function reportLine({ by, refused, agoMs }: DatedReport): string {
  return `${ago(agoMs)}  ${printable(by)} ${refused ? 'found its port closed' : 'found it silent'}`;
}

function changeLine({ agoMs, previous, status, reason, discovered, ...notes }: PastChange): string {
  const why = discovered ? 'already so when this node heard of it' : reason;
  return `${ago(agoMs)}  ${statusText(status, previous)} (${why}) ${notesText(notes)}`.trimEnd();
}
