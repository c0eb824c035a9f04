import { ALREADY_DOWN, whyDown } from '../dashboard/causes.js';
import type { Tags } from '../protocol/core/limits.js';
import type { Member } from '../protocol/membership/view/listing.js';
import type { Status } from '../protocol/membership/view/record.js';
import { paint, type Style } from './output.js';
import { duration } from './table.js';

export const STATUS_STYLES: Record<Status, Style> = { ALIVE: 'green', SUSPECT: 'yellow', DEAD: 'red' };

export function statusText(status: Status, previous: Status | null = null): string {
  return `${previous && previous !== status ? `${previous} → ` : ''}${paint(STATUS_STYLES[status], status)}`;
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

/** Why a member is not ALIVE, and since when. */
function absenceText(member: Member): string {
  if (!member.cause) return '';
  return (
    whyDown(member) +
    (member.statusForMs === null ? `, ${ALREADY_DOWN}` : `, ${member.status} for ${duration(member.statusForMs)}`)
  );
}

export function allNotesText(member: Member): string {
  return [absenceText(member), notesText(member)].filter(Boolean).join(', ');
}

export function notesText(member: Pick<Member, 'cordoned' | 'cordonReason' | 'ready'>): string {
  const cordon = member.cordonReason ? `cordoned: ${member.cordonReason}` : 'cordoned';
  return [!member.ready && 'not ready', member.cordoned && cordon].filter(Boolean).join(', ');
}
