import { max, mean, median, min } from 'simple-statistics';

const BARE = 'bare Node';
const FAILOVER = 'kill -9 of the leader, to a grant';
const TENTH_OF_A_CORE = { unit: '% of a core', rival: '', isRate: true, ceiling: 10 };
const NONE_LOST = { rival: '', isRate: true, ceiling: 0 };

/**
 * `limit` is the most that ours may be, as a multiple of the rival's, or the least if `isHigherBetter`.
 * A `ceiling` is in the row's own unit, and needs no rival.
 * A rate takes the mean, since the median would hide what happens only now and then.
 */
const ROWS = {
  crash: { label: 'kill -9, to DEAD everywhere', unit: 'ms', limit: () => 0.03 },
  silent: { label: 'Silent host loss, to DEAD everywhere', unit: 'ms', limit: (nodes) => (nodes < 32 ? 0.9 : 0.7) },
  pauseDeaths: { label: 'DEAD after a 3 s pause', unit: 'members', isRate: true, ceiling: 0 },
  tag: { label: 'Tag change, to everywhere', unit: 'ms', limit: () => 0.25 },
  heal: { label: 'Healed partition, to whole', unit: 'ms', limit: () => 0.15, judgedBy: 'worst' },
  suspicions: { label: 'Suspicions at 30% loss', unit: 'per node-hour', isRate: true, limit: () => 0.1 },
  lossDeaths: { label: 'DEAD at 30% loss', unit: 'members', isRate: true, ceiling: 0 },
  cpu: { label: 'Idle CPU', unit: 'ms per node-second', isRate: true, limit: () => 4 },
  packets: { label: 'Idle packets sent', unit: 'per node-second', isRate: true },
  bytes: { label: 'Idle bytes sent', unit: 'per node-second', isRate: true },
  memory: { label: 'Resident memory', unit: 'MB' },
  memoryOverBare: { label: 'Resident memory', unit: 'MB', rival: BARE, limit: () => 1.5 },
  start: { label: 'Start, to ready', unit: 'ms', rival: BARE, limit: () => 3 },
  cli: { label: 'forge-cli node ls', unit: 'ms', rival: 'node -e 0', limit: () => 4 },
  lease: { label: 'Grant and release', unit: 'ms', rival: 'etcd', limit: () => 0.5 },
  leaseP99: { label: 'Grant and release, 99th percentile', unit: 'ms', rival: 'etcd', limit: () => 1 },
  floor: { label: 'Grant and release: the floor', unit: 'ms', rival: 'etcd' },
  throughput: {
    label: 'Grant and release, 64 at a time',
    unit: 'per second',
    rival: 'etcd',
    limit: () => 4,
    isHigherBetter: true,
  },
  slowDisk: { label: 'Grant and release, with a 2 ms flush', unit: 'ms', rival: 'etcd' },
  cold: { label: "A cold node's first hundred leases", unit: 'ms', rival: 'etcd' },
  release: { label: 'Release, to a waiting rival', unit: 'ms', rival: 'etcd', limit: () => 0.5 },
  releaseFloor: { label: 'Release, to a waiting rival: the floor', unit: 'ms', rival: 'etcd' },
  killedRun: { label: "kill -9 of lease run, to a rival's command", unit: 'ms', rival: 'the ttl', limit: () => 0.02 },
  failoverZooKeeper: { label: FAILOVER, unit: 'ms', rival: 'ZooKeeper', limit: () => 0.5 },
  failover: { label: FAILOVER, unit: 'ms', rival: 'etcd', limit: () => 1 },
  silentLeader: { label: 'Silent loss of the leader, to a grant', unit: 'ms', rival: 'etcd', limit: () => 1 },
  heldCpu: { label: "10,000 leases: the holder's CPU", ...TENTH_OF_A_CORE },
  heldLeaderCpu: { label: "10,000 leases: the leader's CPU", ...TENTH_OF_A_CORE },
  heldLost: { label: '10,000 leases: lost with the leader', unit: 'leases', ...NONE_LOST },
  waitingCpu: { label: "10,000 waiters: their node's CPU", ...TENTH_OF_A_CORE },
  waitingLeaderCpu: { label: "10,000 waiters: the leader's CPU", ...TENTH_OF_A_CORE },
  waitingLost: { label: '10,000 waiters: lost with the leader', unit: 'claims', ...NONE_LOST },
  idleVoter: { label: 'Idle CPU of a voter', unit: '% of a core', rival: 'etcd', isRate: true, limit: () => 4 },
  firstStart: { label: "A sole voter's first start, to a grant", unit: 'ms', rival: 'etcd' },
  restart: { label: "A sole voter's restart, to a grant", unit: 'ms', rival: 'etcd' },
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
  const { label, unit, rival = 'Serf', judgedBy = 'typical', isRate, isHigherBetter, ceiling, limit } = ROWS[name];
  const [ours, theirs] = ['ours', 'theirs'].map((wanted) => {
    const values = samples.filter(({ side }) => side === wanted).map(({ value }) => value);
    if (values.length === 0) return undefined;
    return { typical: (isRate ? mean : median)(values), worst: (isHigherBetter ? min : max)(values), values };
  });
  const row = {
    name,
    label,
    unit,
    nodes,
    rival,
    judgedBy,
    isHigherBetter,
    ours,
    theirs,
    ceiling,
    limit: limit?.(nodes),
  };
  if (ceiling !== undefined) return { ...row, isMet: ours && ours[judgedBy] <= ceiling };
  if (!ours || !theirs) return row;
  const ratio = theirs[judgedBy] > 0 ? ours[judgedBy] / theirs[judgedBy] : undefined;
  const target = row.limit * theirs[judgedBy];
  return { ...row, ratio, isMet: limit && (isHigherBetter ? ours[judgedBy] >= target : ours[judgedBy] <= target) };
}
