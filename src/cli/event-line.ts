import type { NodeEvent } from '../api/service.js';
import { printable } from '../protocol/core/text.js';
import { notesText, statusText, tagsText } from './member-text.js';
import { paint } from './output.js';

export function eventLine(event: NodeEvent): string {
  return `${paint('dim', new Date().toISOString())}  ${event.event.padEnd(7)}  ${details(event)}`.trimEnd();
}

function details(event: NodeEvent): string {
  switch (event.event) {
    case 'member': {
      const why = `(${event.reason}${event.planned ? ', planned' : ''})`;
      const rest = [why, event.addr, tagsText(event.tags), notesText(event)].filter(Boolean).join('  ');
      return `${printable(event.id)}  ${statusText(event.status, event.previous)} ${printable(rest)}`;
    }
    case 'reaped':
      return printable(event.id);
    case 'warning':
      return `${paint('yellow', event.code)}: ${printable(event.message)}`;
    case 'leader':
      return `${printable(event.leader ?? 'none')}  (term ${event.term})`;
    case 'roster':
      return printable(
        [`epoch ${event.epoch}`, ...event.admitted.map((id) => `+${id}`), ...event.evicted.map((id) => `-${id}`)].join(
          ' ',
        ),
      );
    case 'joined':
      return '';
  }
}
