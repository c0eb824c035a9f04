import { figure, verdict } from '../kit/figures.js';

/** How much the worst process may grow from the first third of the run to the last, and still count as flat. */
const FLAT_PERCENT = 10;
const COLUMNS = {
  firstThird: 'First third',
  middleThird: 'Middle',
  lastThird: 'Last',
  lastThirdSlopePerHour: 'Per hour, in the last',
};
const SENT = { shardRequests: 'shard requests', requests: 'plain requests', broadcasts: 'broadcasts' };

export function soakTable({ machine, minutes, nodes, counts, sent, load, results }) {
  const { kills, leaves, newcomers, tagChanges, workers } = counts;
  const churn = `${kills} kills, ${leaves} leaves, ${newcomers} short-lived members, ${workers} short-lived workers and ${tagChanges} tag changes`;
  const failures = sent.map(({ kind, made, failed }) => `${figure(failed)} of ${figure(made)} ${SENT[kind]}`);
  return {
    align: ['l', 'r', 'r', 'r', 'r', 'r', 'l'],
    cells: [
      ['', ...Object.values(COLUMNS), 'Worst process', `At most ${FLAT_PERCENT}%`],
      ...results.map((result) => [
        result.name,
        ...Object.keys(COLUMNS).map((column) => figure(result[column])),
        `${figure(result.worstGrowthPercent)}%`,
        verdict(result.worstGrowthPercent <= FLAT_PERCENT),
      ]),
    ],
    note: [
      `Medians of the long-lived processes among ${nodes} nodes, through ${churn} in ${figure(minutes)} minutes.`,
      `Failed: ${failures.join(', ')}. A broadcast fails if one member gives no answer.`,
      `The singleton did ${figure(load.singletonSteps ?? 0)} steps, and the schedule ${figure(load.ticks ?? 0)} ticks. ${machine}.`,
    ].join('\n'),
  };
}
