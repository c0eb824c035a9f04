import { max, median, sum } from 'simple-statistics';
import { figure } from '../kit/figures.js';
import { FAULT_MS, FAULTS } from './faults.js';
import { STEP_MS } from './steps.js';

function cellOf(trials) {
  const all = (field) => trials.map((trial) => trial[field]);
  const stuck = all('takeoverMs').filter((ms) => ms === null).length;
  if (stuck > 0) return `no takeover${stuck < trials.length ? ` in ${stuck} of ${trials.length}` : ''}`;
  const none = `${figure(median(all('noneMs')))} (${figure(max(all('noneMs')))})`;
  const two = all('isStillTwo').includes(true) ? 'to the end' : figure(max(all('twoMs')));
  const stale = sum(all('staleSteps'));
  return `${none} / ${two}${stale > 0 ? ` [${figure(stale)}]` : ''}`;
}

export function locksTable({ machine, trials, results }) {
  const faults = Object.keys(FAULTS);
  return {
    align: ['l', 'r', ...faults.map(() => 'r')],
    cells: [
      ['ms', 'Lock and unlock', ...faults],
      ...results.map((result) => [
        result.label,
        result.pairMs ? figure(result.pairMs) : '',
        ...faults.map((fault) => (result.failure ? 'FAILED' : cellOf(result.faults[fault]))),
      ]),
    ],
    note: [
      `A cell is the time with no owner, median (worst) / the worst time with two [stale steps in all], of ${trials} ${trials > 1 ? 'trials' : 'trial'}.`,
      `The job steps every ${STEP_MS} ms, and a pause or a partition lasts ${FAULT_MS / 1000} s. An owner that is cut off counts while it steps.`,
      `Tuned is a renewal each second that gives up after 2 s. ${machine}.`,
      ...results.filter(({ failure }) => failure).map(({ side, failure }) => `FAILED: ${side}. ${failure}`),
    ].join('\n'),
  };
}
