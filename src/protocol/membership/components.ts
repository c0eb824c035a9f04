import { Diagnostics } from '../diagnostics/diagnostics.js';
import { AntiEntropy } from './gossip/anti-entropy.js';
import { BroadcastQueue } from './gossip/broadcast-queue.js';
import { Cordons } from './gossip/cordons.js';
import { PushPull } from './gossip/push-pull.js';
import type { FullContext, MembershipOptions } from './io.js';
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
import { Reaper } from './view/reaper.js';
import type { MemberRecord } from './view/record.js';

/** The components of the membership machine, wired together. Each folder uses only those before it. */
export class Components {
  readonly reaper: Reaper;
  readonly health: LocalHealth;
  readonly prober: Prober;
  readonly watches: Watches;
  readonly phiScheduler: PhiScheduler;
  readonly sweep: Sweep;
  readonly broadcasts: BroadcastQueue;
  readonly cordons: Cordons;
  readonly pushPull: PushPull;
  readonly antiEntropy: AntiEntropy;
  readonly suspicions: Suspicions;
  readonly withheld: WithheldReports;
  readonly refuter: Refuter;
  readonly unverified: UnverifiedMembers;
  readonly mergePolicy: MergePolicy;
  readonly remembered: RememberedPeers;
  readonly joiner: Joiner;
  readonly readiness: Readiness;
  readonly diagnostics: Diagnostics;

  constructor(context: FullContext, { startedAtMs, saved, seeds, facts, ready, stuckAfterMs }: MembershipOptions) {
    // view/
    this.reaper = new Reaper(context);
    // probing/
    this.health = new LocalHealth(context);
    this.prober = new Prober(context, this.health, startedAtMs);
    this.watches = new Watches(context, this.prober, {
      late: () => this.sweep.consider(),
      unanswered: () => this.phiScheduler.hurry(),
      crashed: (id) => this.suspicions.report(context.table.get(id) as MemberRecord, true),
    });
    this.phiScheduler = new PhiScheduler(context, this.watches, {
      silent: ({ target, unansweredSinceMs = 0 }) => this.withheld.reportSilence(target.id, unansweredSinceMs),
      isMassFailure: () => this.suspicions.isMassFailure,
    });
    this.sweep = new Sweep(context, this.prober, this.watches, (id, atMs) => this.withheld.reportSilence(id, atMs));
    // gossip/
    this.broadcasts = new BroadcastQueue(context, this.watches, this.reaper);
    this.cordons = new Cordons(context, this.broadcasts, saved.cordonedPeers);
    this.pushPull = new PushPull(context, this.reaper, this.broadcasts, () => this.refuter.isAnnounced);
    this.antiEntropy = new AntiEntropy(context, this);
    // suspicion/
    this.suspicions = new Suspicions(context, this.broadcasts, this.reaper);
    this.withheld = new WithheldReports(context, this.broadcasts, this.suspicions, this.health);
    this.refuter = new Refuter(context, this.prober, this.broadcasts);
    // joining/
    this.unverified = new UnverifiedMembers(context, this);
    this.mergePolicy = new MergePolicy(context, this);
    this.remembered = new RememberedPeers(context, saved.peers);
    this.joiner = new Joiner(context, this, seeds);

    this.readiness = new Readiness(context, this.refuter, ready, stuckAfterMs);
    this.diagnostics = new Diagnostics(context, this, facts);
  }
}
