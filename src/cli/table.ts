import { getBorderCharacters, table as layOut } from 'table';
import { printable } from '../protocol/core/text.js';
import { paint, type Style } from './output.js';

interface Column<Row> {
  readonly title: string;
  readonly isNumber?: boolean;
  text(row: Row): string;
  style?(row: Row): Style | undefined;
}

export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  const cell = (row: Row, column: Column<Row>): string => {
    const style = column.style?.(row);
    const text = printable(column.text(row));
    return style ? paint(style, text) : text;
  };
  const lines = [
    columns.map(({ title }) => paint('dim', title)),
    ...rows.map((row) => columns.map((column) => cell(row, column))),
  ];
  const text = layOut(lines, {
    border: getBorderCharacters('void'),
    drawHorizontalLine: () => false,
    columnDefault: { paddingLeft: 0, paddingRight: 2 },
    columns: columns.map(({ isNumber }) => ({ alignment: isNumber ? 'right' : 'left' })),
  });
  return text.replace(/ +$/gm, '').trimEnd();
}

/** One labelled value a line. */
export function facts(values: Record<string, string | number>): string {
  const lines = Object.entries(values).map(
    ([label, value]) => `${paint('dim', label.padEnd(12))}${printable(String(value))}`,
  );
  return lines.join('\n');
}

export function duration(ms: number | null): string {
  if (ms === null) return '-';
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  return ms < 3_600_000 ? `${Math.floor(ms / 60_000)}m` : `${(ms / 3_600_000).toFixed(1)}h`;
}
