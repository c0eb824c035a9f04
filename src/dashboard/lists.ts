import { byId, html, type Part, show } from './dom.js';
import { count } from './words.js';

/** Choices live in the page's address, so that they survive a reload and can be sent to someone. */
export function choice(key: string): string {
  return new URLSearchParams(location.search).get(key) ?? '';
}

export function choose(key: string, value: string): void {
  const url = new URL(location.href);
  if (value) url.searchParams.set(key, value);
  else url.searchParams.delete(key);
  history.replaceState(null, '', url);
}

/** A list that is drawn a page at a time, with its `<id>-more` note, and its `<id>-filter` box if it has one. */
export class List {
  readonly #box: HTMLInputElement | null;
  #limit: number;

  constructor(
    private readonly id: string,
    pageSize: number,
    redraw: () => void,
  ) {
    const box = document.querySelector<HTMLInputElement>(`#${id}-filter`);
    this.#box = box;
    this.#limit = pageSize;
    if (box) box.value = choice(id);
    box?.addEventListener('input', () => {
      choose(id, box.value);
      this.#limit = pageSize;
      redraw();
    });
    byId(`${id}-more`).addEventListener('click', ({ target }) => {
      if (!(target as Element).closest('button')) return;
      this.#limit += pageSize;
      redraw();
    });
  }

  /** Those in whose texts every word of the filter is found. */
  filter<Item>(items: readonly Item[], textsOf: (item: Item) => readonly unknown[]): Item[] {
    const words = this.#box?.value.toLowerCase().match(/\S+/g);
    if (!words) return [...items];
    return items.filter((item) => {
      const text = textsOf(item).filter(Boolean).join(' ').toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }

  /** The items to draw. The note says what is left out, or `ifEmpty`. */
  page<Item>(items: readonly Item[], ifEmpty: Part): Item[] {
    show(
      `${this.id}-more`,
      items.length === 0 && ifEmpty,
      items.length > this.#limit && [
        `Showing ${count(this.#limit)} of ${count(items.length)}. `,
        html('button', { type: 'button' }, 'Show more'),
      ],
    );
    return items.slice(0, this.#limit);
  }
}
