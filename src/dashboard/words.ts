import { html } from './dom.js';

const clockFormat = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

export const clock = (at: number | Date): string => clockFormat.format(at);
export const count = (number: number): string => number.toLocaleString('en');
export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** An id or a lease's name, isolated so that right-to-left marks in it cannot reorder the words around it. */
export const name = (text: string): Element => html('bdi.name', { title: text }, text);

/** The class that colours a member or a change. An absence that was announced is no alarm. */
export const toneOf = ({ status, planned }: { status: string; planned: boolean | null }): string =>
  planned ? 'planned' : status.toLowerCase();
