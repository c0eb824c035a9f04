import { isDialable } from '../protocol/core/address.js';
import {
  MAX_ENTRIES_PER_MESSAGE,
  MAX_REPORTS,
  nameProblem,
  reasonProblem,
  tagsProblem,
} from '../protocol/core/limits.js';
import { uniteReports } from '../protocol/membership/view/merge.js';
import type { Page, Rumour } from '../protocol/membership/view/messages.js';
import { type Cordon, NO_TAGS, STATUSES, VERDICTS } from '../protocol/membership/view/record.js';
import { demand, safeNumber } from './bad-traffic.js';
import type * as pb from './gen/membership_pb.js';

type WirePage = Pick<pb.Updates, 'view' | 'cordons'>;

export function pageToWire({ view, cordons }: Page): WirePage {
  return { view: view.map(rumourToWire), cordons: cordons.map(cordonToWire) };
}

export function pageFromWire({ view, cordons }: WirePage): Page {
  demand(view.length + cordons.length <= MAX_ENTRIES_PER_MESSAGE);
  return { view: view.map(rumourFromWire), cordons: cordons.map(cordonFromWire) };
}

// The wire's enums follow ours, counted from 1.
function rumourToWire({ record, deadForMs }: Rumour): pb.NodeState {
  return {
    $typeName: 'forge.v1.NodeState',
    nodeId: record.id,
    addr: record.addr,
    incarnation: BigInt(record.incarnation),
    status: STATUSES.indexOf(record.status) + 1,
    heardAtMs: 0n,
    boot: record.boot,
    notReady: !record.ready,
    tags: record.tags,
    reports: record.reports.map((report) => ({ $typeName: 'forge.v1.Report', ...report })),
    verdict: record.verdict ? VERDICTS.indexOf(record.verdict) + 1 : 0,
    deadForMs: BigInt(deadForMs),
  };
}

function rumourFromWire(state: pb.NodeState): Rumour {
  const { nodeId: id, addr, boot } = state;
  const status = STATUSES[state.status - 1];
  const tags = Object.keys(state.tags).length === 0 ? NO_TAGS : state.tags;
  demand(status !== undefined && !nameProblem(id) && isDialable(addr) && !tagsProblem(tags));
  demand(state.reports.length <= MAX_REPORTS && state.reports.every(({ by }) => !nameProblem(by)));
  const reports = uniteReports(status === 'ALIVE' ? [] : state.reports.map(({ by, refused }) => ({ by, refused })));
  // A verdict from a later version counts as the weakest, which gets a refutation window.
  const verdict = status === 'DEAD' ? (VERDICTS[state.verdict - 1] ?? 'silent') : undefined;
  const incarnation = safeNumber(state.incarnation);
  return {
    record: { id, addr, incarnation, status, boot, ready: !state.notReady, tags, reports, verdict },
    deadForMs: safeNumber(state.deadForMs),
  };
}

function cordonToWire({ id, version, cordoned, reason }: Cordon): pb.Cordon {
  return { $typeName: 'forge.v1.Cordon', nodeId: id, version: BigInt(version), cordoned, reason };
}

function cordonFromWire({ nodeId: id, version, cordoned, reason }: pb.Cordon): Cordon {
  demand(!nameProblem(id) && !reasonProblem(reason));
  return { id, version: safeNumber(version), cordoned, reason };
}
