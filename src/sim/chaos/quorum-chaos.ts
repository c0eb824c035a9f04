import { choose, sample } from '../../protocol/core/random.js';
import { COMMAND_LEVELS } from '../../protocol/quorum/commands.js';
import { LONGEST_GAP_MS } from '../../protocol/quorum/leader-contact.js';
import type { VoterSettings } from '../../protocol/quorum/settings.js';
import { Cluster } from '../cluster.js';
import type { Disk } from '../disk.js';
import type { SimLease } from '../holder.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { losingDisk, losingMajority, recoverUntilDone, restoringDisk, restoringStore } from './disasters.js';
import { type Fault, Violation } from './faults.js';
import { QuorumCheckers } from './quorum-checkers.js';
import { changingVoters, quorumFaults, VOTER_FAULTS, varied } from './quorum-faults.js';
import { type ChaosResult, ChaosRun } from './run.js';
import { loseWrites, requireIdleStore, storeFaults } from './store-faults.js';

const FAULTS_MS = 20_000;
const PROGRESS_LIMIT_MS = 60_000;
const NAMES = ['a', 'b'];

/** Strikes a quorum with a seeded mix of faults while its members fight over leases, then heals it and demands progress. */
export function quorumChaos(seed: number, keepsTrace = false, isOnStore = false): ChaosResult {
  const hosts = ['n1', 'n2', 'n3', 'n4', 'n5'].slice(0, [3, 3, 3, 5, 3, 2, 3, 1, 4, 3, 5][seed % 11]);
  const voters = isOnStore ? [] : hosts;
  const maxClockDrift = [0.01, 0.05, 0.2][seed % 3] as number;
  const cluster = new Cluster({
    seed,
    quorum: {
      voters,
      maxClockDrift,
      maxLeaseTtlMs: 3000,
      evictAfterMs: 4000,
      compactAfterEntries: seed % 2 ? 8 : 2000,
      // As if grants were new in this version.
      commandLevels: { ...COMMAND_LEVELS, grant: 1 },
      featureLevel: 1,
    },
  });
  const { random, clock, store } = cluster;
  const run = new ChaosRun(cluster, keepsTrace);
  const checkers = new QuorumCheckers(cluster);

  const contend = (node: SimNode, name: string, maxTtlMs = 3000): SimLease =>
    node.quorum.acquire(name, Math.round(between(random, maxTtlMs / 10, maxTtlMs)), (lease) => {
      run.note(`${node.host} holds ${name} with ${lease.token}`);
      checkers.granted(lease);
      clock.after(10 * 500 ** random() + (maxTtlMs - 3000), () => lease.release());
    });
  const keepBusy = (untilMs: number): void => {
    const node = choose(random, cluster.up);
    const lease = node && contend(node, choose(random, NAMES) as string, node.spec.quorum?.maxLeaseTtlMs);
    clock.after(between(random, 0, 8000), () => lease?.token === undefined && lease?.release());
    if (clock.nowMs < untilMs) clock.after(between(random, 0, 1000), () => keepBusy(untilMs));
  };

  /** The recovered quorum is lost in its turn, and a voter turns up that has never heard of it. */
  const recoverAgain = (host: string, disk: Disk): void => {
    run.note(`lose every node, and recover on the old disk of ${host}`);
    for (const node of cluster.up) cluster.powerOff(node.host);
    recoverUntilDone(cluster.start(host, { disk: Object.assign(disk, { flushMs: 2, isFull: false }) }), host);
    const lease = contend(cluster.node(host), `last of ${host}`);
    if (cluster.timeUntil(() => lease.token !== undefined, PROGRESS_LIMIT_MS, 250) > PROGRESS_LIMIT_MS)
      throw new Violation('progress returns after healing', 'the second recovery granted nothing');
  };

  const requireProgress = (): void => {
    const last = cluster.up.map((node) => contend(node, `last of ${node.host}`));
    const rosterOf = ({ quorum }: SimNode): string => JSON.stringify(quorum.machine.roster());
    const lacking = (): string | undefined => {
      if (last.some(({ token }) => token === undefined)) return 'not every member was granted a lease';
      if (new Set(cluster.up.map(rosterOf)).size > 1) return `the rosters differ: ${cluster.up.map(rosterOf)}`;
      return cluster.node('n1').quorum.machine.roster().members.length === cluster.up.length
        ? undefined
        : 'the roster is not whole';
    };
    cluster.timeUntil(() => !lacking(), PROGRESS_LIMIT_MS, 250);
    const lack = lacking();
    if (lack) throw new Violation('progress returns after healing', lack);
  };

  return run.play(seed, () => {
    // Most clocks are at one limit or the other, which is where a missing margin shows.
    const drift = (): number => maxClockDrift * (choose(random, [-1, -1, 1, 1, between(random, -1, 1)]) as number);
    // A voter that has lost its store would hold the upgrade back until it was removed, so these runs have no disaster.
    const isUpgrading = !store && seed % 7 === 0;
    const excuseLeader = (): void => checkers.excuseLeader();
    let spare: { host: string; disk: Disk } | undefined;
    const recovery = losingMajority((host, disk) => {
      spare = { host, disk };
    });
    const disasters = [losingDisk(), restoringStore(), restoringDisk(checkers), recovery, recovery];
    const voterFault =
      voters.length >= 3 && !isUpgrading && random() < 0.6
        ? (choose(random, disasters) as Fault)
        : changingVoters(excuseLeader);
    const isVaried = random() < 0.5;
    // A recovery is most at risk when leases are longer than its survivor comes to allow.
    const settings = {
      ...(cluster.quorumSettings as VoterSettings),
      ...(voterFault === recovery && { maxLeaseTtlMs: 12_000 }),
    };
    for (const host of [...hosts, 'member'])
      cluster.start(host, { drift: drift(), quorum: isVaried ? varied(random, settings) : settings });
    if (isUpgrading) {
      const { host, spec } = choose(random, cluster.up) as SimNode;
      cluster.start(host, { quorum: { ...(spec.quorum as VoterSettings), featureLevel: 0 } });
      clock.after(between(random, 3000, FAULTS_MS), () => {
        const { isUp, spec: latest } = cluster.node(host);
        run.note(`upgrade ${host}`);
        Object.assign(latest.quorum as VoterSettings, { featureLevel: 1 });
        if (isUp) cluster.start(host);
      });
    }
    cluster.runFor(between(random, 0, 3000));
    keepBusy(clock.nowMs + FAULTS_MS);
    // One lease is held for as long as can be, with rivals always waiting, so that any early grant shows.
    const holdSteady = ({ quorum, spec } = cluster.node('member')): SimLease =>
      quorum.acquire('steady', spec.quorum?.maxLeaseTtlMs as number, (lease) => checkers.granted(lease));
    let steady = holdSteady();
    const watch = (): void => {
      checkers.checkViews();
      if (steady.failure || !steady.node.isUp) steady = holdSteady();
      clock.after(500, watch);
    };
    clock.after(500, watch);
    cluster.observers.add((node, { event }) => {
      if (event === 'leader' && steady.isValid) contend(node, 'steady');
    });
    const faults = quorumFaults(cluster, excuseLeader);
    if (store) run.strikeFor(FAULTS_MS, faults, () => undefined, ...sample(random, storeFaults(store), 3));
    else run.strikeFor(FAULTS_MS, [...faults, ...VOTER_FAULTS], () => undefined, voterFault);

    // The leader must first hear from a voter that was upgraded while it was down.
    if (isUpgrading) cluster.runFor('15s');
    const backup = new Map(store?.rows);
    requireProgress();
    if (spare) recoverAgain(spare.host, spare.disk);
    if (store && seed % 2) requireIdleStore(cluster, 3 * PROGRESS_LIMIT_MS);
    if (store && random() < 0.5) {
      // Until every node has heard how far the log has come.
      cluster.runFor(LONGEST_GAP_MS);
      checkers.excuseLeader();
      run.note(loseWrites(cluster, backup));
      keepBusy(clock.nowMs + 3000);
      requireProgress();
    }
  });
}
