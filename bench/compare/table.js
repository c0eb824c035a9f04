import { figure, verdict } from '../kit/figures.js';

const cell = (side) => (side ? `${figure(side.typical)} (${figure(side.worst)})` : '');

function target({ ceiling, limit, isHigherBetter }) {
  if (ceiling !== undefined) return ceiling === 0 ? '0' : `≤ ${ceiling}`;
  return limit === undefined ? '' : `${isHigherBetter ? '≥' : '≤'} ${limit}×`;
}

export const compareTable = ({ machine, versions, trials, rows }) => ({
  align: ['l', 'r', 'r', 'r', 'l', 'r', 'r', 'l'],
  cells: [
    ['', 'Nodes', 'forge-cluster', 'Rival', '', 'Ratio', 'Target', ''],
    ...rows.map(({ label, unit, nodes, ours, theirs, rival, ratio, judgedBy, isMet, ...row }) => [
      `${label} (${unit})`,
      String(nodes),
      cell(ours),
      cell(theirs),
      rival,
      ratio === undefined ? '' : `${judgedBy === 'worst' ? 'worst: ' : ''}${figure(ratio)}`,
      target(row),
      isMet === undefined ? '' : verdict(isMet),
    ]),
  ],
  note: `Median or mean rate (and the worst), with --trials ${trials}. ${versions && `${versions}; `}${machine}.`,
});
