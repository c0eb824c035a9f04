import { max, median } from 'simple-statistics';
import { describeMachine, figure, plainTable, verdict } from '../kit/figures.js';

export function timeResult(name, values, limit) {
  const note = `median of ${values.length}, worst ${figure(max(values))} ms`;
  return { name, value: median(values), limit, unit: ' ms', note, values };
}

export function targetTable(results) {
  const rows = results.map(({ name, value, limit, unit, note }) => [
    name,
    `${figure(value)}${unit}`,
    ...(limit === undefined ? ['', ''] : [`${figure(limit)}${unit}`, verdict(value <= limit)]),
    note,
  ]);
  const cells = [['', 'result', 'at most', '', ''], ...rows];
  return plainTable({ cells, align: ['l', 'r', 'r'], note: describeMachine() });
}
