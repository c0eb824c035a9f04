import { cpus, loadavg, release, type } from 'node:os';
import { markdownTable } from 'markdown-table';

/** About three significant digits, and every whole one. */
export const figure = (value) =>
  value.toLocaleString('en', Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

export const verdict = (isMet) => (isMet ? 'met' : 'MISSED');

export const describeMachine = () =>
  `${cpus().length} × ${cpus()[0].model}, ${type()} ${release()}, Node ${process.version}, load ${loadavg()[1]}`;

export const plainTable = ({ cells, align, note }) => `${markdownTable(cells, { align })}\n\n${note}`;
