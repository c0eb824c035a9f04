import { QueryClient } from '../diagnostics/query-client.js';
import { QueryHandler } from '../diagnostics/query-handler.js';
import { SuspicionHistory } from '../diagnostics/suspicion-history.js';
import { AntiEntropy } from './gossip/anti-entropy.js';
import { BroadcastQueue } from './gossip/broadcast-queue.js';
import { Cordons } from './gossip/cordons.js';
import { PushPull } from './gossip/push-pull.js';
import type { MembershipOptions } from './io.js';
import { Joiner } from './joining/joiner.js';
import { MergePolicy } from './joining/merge-policy.js';
import { RememberedPeers } from './joining/remembered.js';
import { UnverifiedMembers } from './joining/unverified-members.js';
import { LocalHealth } from './probing/local-health.js';
import { PhiScheduler } from './probing/phi-scheduler.js';
import { Prober } from './probing/prober.js';
import { Sweep } from './probing/sweep.js';
import { Watches } from './probing/watches.js';
import { Readiness } from './readiness.js';
import { Refuter } from './suspicion/refuter.js';
import { Suspicions } from './suspicion/suspicions.js';
import { WithheldReports } from './suspicion/withheld-reports.js';
import type { Context } from './view/context.js';
import { Reaper } from './view/reaper.js';
import type { MemberRecord } from './view/record.js';

export interface Components {
  readonly health: LocalHealth;
  readonly prober: Prober;
  readonly sweep: Sweep;
  readonly withheld: WithheldReports;
  readonly watches: Watches;
  readonly phiScheduler: PhiScheduler;
  readonly suspicions: Suspicions;
  readonly reaper: Reaper;
  readonly broadcasts: BroadcastQueue;
  readonly refuter: Refuter;
  readonly unverified: UnverifiedMembers;
  readonly mergePolicy: MergePolicy;
  readonly pushPull: PushPull;
  readonly antiEntropy: AntiEntropy;
  readonly remembered: RememberedPeers;
  readonly joiner: Joiner;
  readonly cordons: Cordons;
  readonly readiness: Readiness;
  readonly queryHandler: QueryHandler;
  readonly queryClient: QueryClient;
  readonly suspicionHistory: SuspicionHistory;
}

/** Wires the parts of the membership machine together. */
export function assemble(context: Context, options: MembershipOptions): Components {
  const { startedAtMs, saved, seeds, facts, ready, stuckAfterMs } = options;
  const { table } = context;
  const health = new LocalHealth(context);
  const prober = new Prober(context, health, startedAtMs);
  const reaper = new Reaper(context);
  const watches: Watches = new Watches(context, prober, {
    late: () => sweep.consider(),
    unanswered: () => phiScheduler.hurry(),
    crashed: (id) => suspicions.report(table.get(id) as MemberRecord, true),
  });
  const broadcasts = new BroadcastQueue(context, watches, reaper);
  const suspicions = new Suspicions(context, broadcasts, reaper);
  const withheld = new WithheldReports(context, broadcasts, suspicions, health);
  const phiScheduler = new PhiScheduler(context, watches, {
    silent: ({ target, unansweredSinceMs = 0 }) => withheld.reportSilence(target.id, unansweredSinceMs),
    isMassFailure: () => suspicions.isMassFailure,
  });
  const sweep: Sweep = new Sweep(context, prober, watches, (id, sinceMs) => withheld.reportSilence(id, sinceMs));
  const refuter = new Refuter(context, prober, broadcasts);
  const unverified = new UnverifiedMembers(context, { prober, broadcasts, reaper, health });
  const cordons = new Cordons(context, broadcasts, saved.cordonedPeers);
  const mergePolicy = new MergePolicy(context, { broadcasts, reaper, suspicions, unverified, refuter, cordons });
  const pushPull = new PushPull(context, reaper, refuter, broadcasts);
  const antiEntropy = new AntiEntropy(context, { watches, pushPull, reaper, broadcasts });
  const remembered = new RememberedPeers(context, saved.peers);
  const joiner = new Joiner(context, { pushPull, antiEntropy, reaper, remembered }, seeds);
  const queryHandler = new QueryHandler(context, prober, watches, facts);
  return {
    readiness: new Readiness(context, refuter, ready, stuckAfterMs),
    queryHandler,
    cordons,
    queryClient: new QueryClient(context, queryHandler),
    suspicionHistory: new SuspicionHistory(),
    health,
    prober,
    sweep,
    withheld,
    watches,
    phiScheduler,
    suspicions,
    reaper,
    broadcasts,
    refuter,
    unverified,
    mergePolicy,
    pushPull,
    antiEntropy,
    remembered,
    joiner,
  };
}
