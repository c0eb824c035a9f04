import widthOf from 'fast-string-width';
import { printable } from '../protocol/core/text.js';
import { paint, type Style } from './output.js';

interface Column<Row> {
  readonly title: string;
  readonly isNumber?: boolean;
  text(row: Row): string;
  style?(row: Row): Style | undefined;
}

export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  const cells = columns.map((column) => {
    const texts = [column.title, ...rows.map((row) => printable(column.text(row)))];
    const widths = texts.map((text) => widthOf(text));
    const widest = widths.reduce((a, b) => Math.max(a, b));
    return texts.map((text, line) => {
      const style = line === 0 ? 'dim' : column.style?.(rows[line - 1] as Row);
      const [painted, gap] = [style && text ? paint(style, text) : text, ' '.repeat(widest - (widths[line] as number))];
      return column.isNumber ? gap + painted : painted + gap;
    });
  });
  const lineAt = (line: number): string => cells.map((column) => column[line]).join('  ');
  return Array.from({ length: rows.length + 1 }, (_, line) => lineAt(line).trimEnd()).join('\n');
}

let collator: Intl.Collator | undefined;

/** The order for people, in which n2 comes before n10. JSON keeps that of the API. */
export function naturally(a: string, b: string): number {
  collator ??= new Intl.Collator('en', { numeric: true });
  return collator.compare(a, b);
}

export function sortedBy<Row>(rows: readonly Row[], nameOf: (row: Row) => string): Row[] {
  return rows.toSorted((a, b) => naturally(nameOf(a), nameOf(b)));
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
