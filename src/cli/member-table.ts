import type { Member } from '../protocol/membership/view/listing.js';
import { STATUSES } from '../protocol/membership/view/record.js';
import { notesText, phiText, STATUS_STYLES, tagsText } from './member-text.js';
import { paint } from './output.js';
import { duration, table } from './table.js';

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

function summary(members: readonly Member[]): string {
  const counts = STATUSES.flatMap((status) => {
    const count = members.filter((member) => member.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  return counts.join(', ') || 'No member matches.';
}
