import { max, mean, median } from 'simple-statistics';

const BARE = 'bare Node';

/**
 * `limit` is the most that ours may be, as a multiple of the rival's. `mustBeZero` needs no rival.
 * A rate takes the mean, since the median would hide what happens only now and then.
 */
const ROWS = {
  crash: { label: 'kill -9, to DEAD everywhere', unit: 'ms', limit: () => 0.03 },
  silent: { label: 'Silent host loss, to DEAD everywhere', unit: 'ms', limit: (nodes) => (nodes < 32 ? 0.9 : 0.7) },
  pauseDeaths: { label: 'DEAD after a 3 s pause', unit: 'members', isRate: true, mustBeZero: true },
  tag: { label: 'Tag change, to everywhere', unit: 'ms', limit: () => 0.25 },
  heal: { label: 'Healed partition, to whole', unit: 'ms', limit: () => 0.15, judgedBy: 'worst' },
  suspicions: { label: 'Suspicions at 30% loss', unit: 'per node-hour', isRate: true, limit: () => 0.1 },
  lossDeaths: { label: 'DEAD at 30% loss', unit: 'members', isRate: true, mustBeZero: true },
  cpu: { label: 'Idle CPU', unit: 'ms per node-second', isRate: true, limit: () => 4 },
  packets: { label: 'Idle packets sent', unit: 'per node-second', isRate: true },
  bytes: { label: 'Idle bytes sent', unit: 'per node-second', isRate: true },
  memory: { label: 'Resident memory', unit: 'MB' },
  memoryOverBare: { label: 'Resident memory', unit: 'MB', rival: BARE, limit: () => 1.5 },
  start: { label: 'Start, to ready', unit: 'ms', rival: BARE, limit: () => 3 },
  cli: { label: 'forge-cli node ls', unit: 'ms', rival: 'node -e 0', limit: () => 4 },
  failover: { label: 'kill -9 of the leader, to a grant', unit: 'ms', rival: 'etcd', limit: () => 1 },
  lease: { label: 'Lease grant and release', unit: 'ms', rival: 'etcd', limit: () => 1 },
};

/** Turns `{ row, nodes, side, value }` samples into rows. One with a side missing has no ratio and no verdict. */
export function rowsOf(samples) {
  return Object.keys(ROWS).flatMap((name) => {
    const ofRow = samples.filter(({ row }) => row === name);
    const sizes = [...new Set(ofRow.map(({ nodes }) => nodes))].sort((a, b) => a - b);
    return sizes.map((size) =>
      judge(
        name,
        size,
        ofRow.filter(({ nodes }) => nodes === size),
      ),
    );
  });
}

function judge(name, nodes, samples) {
  const { label, unit, rival = 'Serf', judgedBy = 'typical', isRate, mustBeZero, limit } = ROWS[name];
  const [ours, theirs] = ['ours', 'theirs'].map((wanted) => {
    const values = samples.filter(({ side }) => side === wanted).map(({ value }) => value);
    return values.length > 0 ? { typical: (isRate ? mean : median)(values), worst: max(values), values } : undefined;
  });
  const row = { name, label, unit, nodes, rival, judgedBy, ours, theirs, limit: mustBeZero ? 0 : limit?.(nodes) };
  if (mustBeZero) return { ...row, isMet: ours && ours.worst === 0 };
  if (!ours || !theirs) return row;
  const ratio = theirs[judgedBy] > 0 ? ours[judgedBy] / theirs[judgedBy] : undefined;
  return { ...row, ratio, isMet: limit && ours[judgedBy] <= row.limit * theirs[judgedBy] };
}
