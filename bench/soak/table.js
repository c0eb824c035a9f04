import { figure, verdict } from '../kit/figures.js';

/** How much the worst node may grow from the first third of the run to the last, and still count as flat. */
const FLAT_PERCENT = 10;

export function soakTable({ machine, minutes, nodes, counts, results }) {
  const { kills, leaves, newcomers, tagChanges } = counts;
  const churn = `${kills} kills, ${leaves} leaves, ${newcomers} short-lived members and ${tagChanges} tag changes`;
  return {
    align: ['l', 'r', 'r', 'r', 'r', 'r', 'l'],
    cells: [
      [
        '',
        'First third',
        'Last third',
        'Slope per hour',
        'In the last third',
        'Worst node',
        `At most ${FLAT_PERCENT}%`,
      ],
      ...results.map((result) => [
        result.name,
        ...[result.firstThird, result.lastThird, result.slopePerHour, result.lastThirdSlopePerHour].map(figure),
        `${figure(result.worstGrowthPercent)}%`,
        verdict(result.worstGrowthPercent <= FLAT_PERCENT),
      ]),
    ],
    note: `Medians of the long-lived among ${nodes} nodes, through ${churn} in ${minutes} minutes. ${machine}.`,
  };
}
