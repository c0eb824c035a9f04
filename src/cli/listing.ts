import { listed, printable, quote } from '../protocol/core/text.js';
import type { Member } from '../protocol/membership/view/listing.js';
import { STATUSES, type Status } from '../protocol/membership/view/record.js';
import { allNotesText, phiText, STATUS_STYLES, tagsText } from './member-text.js';
import { paint } from './output.js';
import { duration, sortedBy, table } from './table.js';

export type Pair = readonly [key: string, value: string];

export interface Filter {
  readonly status?: readonly Status[];
  readonly tag?: readonly Pair[];
}

export interface Listing {
  readonly members: readonly Member[];
  /** For a person, under the table. JSON leaves it out. */
  readonly hint?: string;
}

/** `missing` belong by the quorum's word, and are not in the table. */
export function listingOf(all: readonly Member[], missing: readonly string[], filter: Filter): Listing {
  const { status = STATUSES, tag = [] } = filter;
  const members = all.filter(
    (member) => status.includes(member.status) && tag.every(([key, value]) => member.tags[key] === value),
  );
  const hints = [
    members.length === 0 && unknownKeyHint(all, tag),
    missing.length > 0 &&
      printable(`Missing: ${listed(missing)}. The quorum lists them, but this node has no word of them.`),
  ];
  return { members, hint: hints.filter(Boolean).join('\n') };
}

export function listingText({ members, hint }: Listing): string {
  return hint ? `${memberTable(members)}\n\n${hint}` : memberTable(members);
}

/** Likely a misspelling, but no error: a member with that tag may be yet to join. */
function unknownKeyHint(all: readonly Member[], wanted: readonly Pair[]): string | undefined {
  const keys = new Set(all.flatMap(({ tags }) => Object.keys(tags)));
  const [unknown] = wanted.find(([key]) => !keys.has(key)) ?? [];
  if (unknown === undefined) return undefined;
  return printable(`No member has a tag named ${quote(unknown)}. Tags in use: ${listed([...keys].sort()) || 'none'}.`);
}

function memberTable(members: readonly Member[]): string {
  const sorted = sortedBy(members, ({ id }) => id);
  const rows = table<Member>(sorted, [
    { title: 'ID', text: ({ id }) => id, style: () => 'bold' },
    { title: 'ADDRESS', text: ({ addr }) => addr },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => STATUS_STYLES[status] },
    { title: 'INCARNATION', isNumber: true, text: ({ incarnation }) => String(incarnation) },
    { title: 'LAST HEARD', isNumber: true, text: ({ lastHeardMs }) => duration(lastHeardMs) },
    { title: 'PHI', isNumber: true, text: ({ phi }) => phiText(phi) },
    { title: 'TAGS', text: ({ tags }) => tagsText(tags) || '-' },
    { title: 'NOTES', text: allNotesText, style: () => 'cyan' },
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
