import type { Member } from '../protocol/membership/listing.js';
import { STATUSES, type Status, type Tags } from '../protocol/membership/record.js';
import { paint, type Style } from './output.js';
import { duration, table } from './table.js';

export const STATUS_STYLES: Record<Status, Style> = { ALIVE: 'green', SUSPECT: 'yellow', DEAD: 'red' };

export function memberTable(members: readonly Member[]): string {
  const rows = table<Member>(members, [
    { title: 'ID', text: ({ id }) => id, style: () => 'bold' },
    { title: 'ADDRESS', text: ({ addr }) => addr },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => STATUS_STYLES[status] },
    { title: 'INCARNATION', isNumber: true, text: ({ incarnation }) => String(incarnation) },
    {
      title: 'LAST HEARD',
      isNumber: true,
      text: ({ lastHeardMs }) => (lastHeardMs === null ? '-' : duration(lastHeardMs)),
    },
    { title: 'PHI', isNumber: true, text: ({ phi }) => phiText(phi) },
    { title: 'TAGS', text: ({ tags }) => tagsText(tags) || '-' },
    { title: 'NOTES', text: notesText, style: () => 'cyan' },
  ]);
  return `${rows}\n\n${paint('dim', summary(members))}`;
}

export function phiText(phi: number | null): string {
  if (phi === null) return '-';
  return phi < 1000 ? phi.toFixed(1) : '>999';
}

export function tagsText(tags: Tags): string {
  return Object.keys(tags)
    .sort()
    .map((key) => `${key}=${tags[key]}`)
    .join(' ');
}

export function notesText({
  cordoned,
  cordonReason,
  ready,
}: Pick<Member, 'cordoned' | 'cordonReason' | 'ready'>): string {
  return [!ready && 'not ready', cordoned && (cordonReason ? `cordoned: ${cordonReason}` : 'cordoned')]
    .filter(Boolean)
    .join(', ');
}

function summary(members: readonly Member[]): string {
  const counts = STATUSES.flatMap((status) => {
    const count = members.filter((member) => member.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  return counts.join(', ') || 'No member matches.';
}
