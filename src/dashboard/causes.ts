// `node ls` uses these words too, so this file may not touch the DOM, or import more than types.

import type { Member } from '../protocol/membership/view/listing.js';
import type { Cause } from '../protocol/membership/view/status.js';

export const CAUSE_WORDS: Record<Cause, string> = {
  silent: 'went silent',
  refused: 'crashed',
  left: 'stopped cleanly',
};

export const ALREADY_DOWN = 'already down when this node started';

/** Why a member is not ALIVE, or nothing if it is. */
export function whyDown({ status, cause, planned }: Pick<Member, 'status' | 'cause' | 'planned'>): string {
  if (!cause) return '';
  if (cause === 'refused' && status === 'SUSPECT' && !planned) return 'may have crashed';
  if (cause === 'left' || !planned) return CAUSE_WORDS[cause];
  return `${cause === 'refused' ? 'stopped' : CAUSE_WORDS[cause]} as planned`;
}
