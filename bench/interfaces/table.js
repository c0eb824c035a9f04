import { figure } from '../kit/figures.js';
import { FEATURES } from './features.js';
import { INTERFACES } from './interfaces.js';

const WORST = 10;

const brief = ({ ms, failure }) => (failure ? 'FAILED' : figure(Number(ms.toPrecision(2))));
const nameOf = ({ feature, through, scene }, size) =>
  `${feature}, by ${through}, at ${scene === 'small' ? 5 : `${figure(size)} ${scene}`}`;

export function interfacesTable({ machine, size, cells, problems }) {
  const columns = Object.keys(INTERFACES);
  const features = Object.keys(FEATURES).filter((feature) => cells.some((cell) => cell.feature === feature));
  const cellOf = (feature, through) => {
    const [small, ...large] = cells.filter((cell) => cell.feature === feature && cell.through === through);
    const slowest = large.find(({ failure }) => failure) ?? large.toSorted((a, b) => b.ms - a.ms)[0];
    return [small, slowest].filter(Boolean).map(brief).join(' / ');
  };
  const worst = cells.filter(({ failure }) => !failure).toSorted((a, b) => b.ms - a.ms);
  return {
    align: ['l', ...columns.map(() => 'r')],
    cells: [
      ['ms', ...columns],
      ...features.map((feature) => [feature, ...columns.map((name) => cellOf(feature, name))]),
    ],
    note: [
      `Medians at 5 / at ${figure(size)} members, leases or shards: the slowest of those that bear on the feature. ${machine}.`,
      '\nThe worst:',
      ...worst.slice(0, WORST).map((cell) => `${figure(cell.ms).padStart(7)} ms  ${nameOf(cell, size)}`),
      ...cells.filter(({ failure }) => failure).map((cell) => `FAILED: ${nameOf(cell, size)}. ${cell.failure.trim()}`),
      ...problems.map((problem) => `FAILED: ${problem}`),
    ].join('\n'),
  };
}
