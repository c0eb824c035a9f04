import { byteLength } from '../../core/text.js';
import type { Page, Rumour } from '../view/messages.js';
import type { Cordon } from '../view/record.js';

export interface WeighedPage extends Page {
  /** Never less than the page takes on the wire. */
  readonly bytes: number;
}

/** Splits rumours, then cordons, into pages of at most `maxBytes`, or of one larger entry. There is always one page. */
export function* paginate(
  rumours: Iterable<Rumour>,
  cordons: Iterable<Cordon>,
  maxBytes: number,
): Generator<WeighedPage> {
  let page = { view: [] as Rumour[], cordons: [] as Cordon[], bytes: 0 };
  for (const entries of [rumours, cordons]) {
    for (const entry of entries) {
      const bytes = 'record' in entry ? weighRumour(entry) : weighCordon(entry);
      if (page.bytes > 0 && page.bytes + bytes > maxBytes) {
        yield page;
        page = { view: [], cordons: [], bytes: 0 };
      }
      if ('record' in entry) page.view.push(entry);
      else page.cordons.push(entry);
      page.bytes += bytes;
    }
  }
  yield page;
}

// The constants cover field tags, lengths and the largest numbers.
function weighRumour({ record }: Rumour): number {
  let bytes = (record.status === 'DEAD' ? 42 : 30) + byteLength(record.id) + record.addr.length;
  for (const [key, value] of Object.entries(record.tags)) bytes += 9 + byteLength(key) + byteLength(value);
  for (const { by } of record.reports) bytes += 8 + byteLength(by);
  return bytes;
}

function weighCordon({ id, reason }: Cordon): number {
  return 20 + byteLength(id) + byteLength(reason);
}
