import { figure, verdict } from '../kit/figures.js';

const MAX_HEARTBEAT_DELAY_MS = 100;
const LABELS = {
  newCpu: 'Idle CPU, just joined (ms per second)',
  agedCpu: 'Idle CPU, with a phi for every member (ms per second)',
  newMemory: 'Resident memory, just joined (MB)',
  agedMemory: 'Resident memory, with a phi for every member (MB)',
  tickMs: 'Detector tick over every member (ms)',
  changeMs: 'One change, until passed on (ms)',
  changeBytes: 'One change, most sent (bytes)',
  readMs: 'Whole view, read (ms)',
  writeMs: 'Whole view, written (ms)',
  viewKb: 'Whole view (kB)',
  heartbeatDelayMs: 'Slowest answer to a ping meanwhile (ms)',
  pickMs: 'pick (ms)',
};

export function scaleTable({ machine, results }) {
  const isPrompt = results.every(({ heartbeatDelayMs }) => heartbeatDelayMs < MAX_HEARTBEAT_DELAY_MS);
  return {
    align: ['l', ...results.map(() => 'r')],
    cells: [
      ['Members', ...results.map(({ members }) => figure(members))],
      ...Object.entries(LABELS).map(([name, label]) => [label, ...results.map((result) => figure(result[name]))]),
    ],
    note: `Times are medians. No ping waits ${MAX_HEARTBEAT_DELAY_MS} ms: ${verdict(isPrompt)}. ${machine}.`,
  };
}
