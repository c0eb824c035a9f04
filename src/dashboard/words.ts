import { html } from './dom.js';

const formatOf = (options: Intl.DateTimeFormatOptions): ((atMs: number) => string) =>
  new Intl.DateTimeFormat('en-GB', options).format;

export const clock = formatOf({ timeStyle: 'medium' });
export const day = formatOf({ dateStyle: 'full' });
const shortDay = formatOf({ day: 'numeric', month: 'short' });
export const moment = (atMs: number): string => `${shortDay(atMs)} ${clock(atMs)}`;
export const naturally = new Intl.Collator('en', { numeric: true }).compare;
export const count = (number: number): string => number.toLocaleString('en');
export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export function time(atMs: number, text: string): Element {
  // To the second, so that the jitter of a computed time redraws nothing.
  const at = new Date(atMs - (atMs % 1000));
  return html('time', { datetime: at.toISOString(), title: at.toString() }, text);
}

/** An id or a lease's name, isolated so that right-to-left letters in it cannot reorder the words around it. */
export const name = (text: string): Element => html('bdi.name', { title: text }, text);

/** The class that colours a member or a change. An absence that was announced is no alarm. */
export const toneOf = ({ status, planned }: { status: string; planned: boolean | null }): string =>
  planned ? 'planned' : status.toLowerCase();

export const tag = ([key, value]: [string, string]): Element =>
  html('span.tag', html('span.quiet', html('bdi', key), '='), html('bdi', value));
