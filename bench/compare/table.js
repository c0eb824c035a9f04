import { figure, verdict } from '../kit/figures.js';

const cell = (side) => (side ? `${figure(side.typical)} (${figure(side.worst)})` : '');

export const compareTable = ({ machine, versions, trials, rows }) => ({
  align: ['l', 'r', 'r', 'r', 'l', 'r', 'r', 'l'],
  cells: [
    ['', 'Nodes', 'forge-cluster', 'Rival', '', 'Ratio', 'At most', ''],
    ...rows.map(({ label, unit, nodes, ours, theirs, rival, ratio, judgedBy, limit, isMet }) => [
      `${label} (${unit})`,
      String(nodes),
      cell(ours),
      cell(theirs),
      rival,
      ratio === undefined ? '' : `${judgedBy === 'worst' ? 'worst: ' : ''}${figure(ratio)}`,
      String(limit ?? ''),
      isMet === undefined ? '' : verdict(isMet),
    ]),
  ],
  note: `Median or mean rate (and the worst) of the trials: at least ${trials} to a row. ${versions}; ${machine}.`,
});
