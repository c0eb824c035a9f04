import { Canvass } from '../inspection/canvass.js';
import { Casebook } from '../inspection/casebook.js';
import { Witness } from '../inspection/witness.js';
import { Assessor } from './assessor.js';
import type { Context } from './context.js';
import { Cordons } from './cordons.js';
import { Dialler } from './dialler.js';
import { Exchange } from './exchange.js';
import { Graveyard } from './graveyard.js';
import { Intake } from './intake.js';
import type { MembershipOptions } from './io.js';
import { LocalHealth } from './local-health.js';
import { OwnRecord } from './own-record.js';
import { Prober } from './prober.js';
import { Readiness } from './readiness.js';
import type { MemberRecord } from './record.js';
import { Relay } from './relay.js';
import { RememberedPeers } from './remembered.js';
import { Rounds } from './rounds.js';
import { Strangers } from './strangers.js';
import { Suspicions } from './suspicions.js';
import { Sweep } from './sweep.js';
import { Watches } from './watches.js';
import { WithheldReports } from './withheld-reports.js';

export interface Parts {
  readonly health: LocalHealth;
  readonly prober: Prober;
  readonly sweep: Sweep;
  readonly withheld: WithheldReports;
  readonly watches: Watches;
  readonly assessor: Assessor;
  readonly suspicions: Suspicions;
  readonly graveyard: Graveyard;
  readonly relay: Relay;
  readonly ownRecord: OwnRecord;
  readonly strangers: Strangers;
  readonly intake: Intake;
  readonly exchange: Exchange;
  readonly rounds: Rounds;
  readonly remembered: RememberedPeers;
  readonly dialler: Dialler;
  readonly cordons: Cordons;
  readonly readiness: Readiness;
  readonly witness: Witness;
  readonly canvass: Canvass;
  readonly casebook: Casebook;
}

/** Wires the parts of the membership machine together. */
export function assemble(context: Context, options: MembershipOptions): Parts {
  const { startedAtMs, saved, seeds, facts, ready, stuckAfterMs } = options;
  const { table } = context;
  const health = new LocalHealth(context);
  const prober = new Prober(context, health, startedAtMs);
  const graveyard = new Graveyard(context);
  const watches: Watches = new Watches(context, prober, {
    late: () => sweep.consider(),
    unanswered: () => assessor.hurry(),
    crashed: (id) => suspicions.report(table.get(id) as MemberRecord, true),
  });
  const relay = new Relay(context, watches, graveyard);
  const suspicions = new Suspicions(context, relay, graveyard);
  const withheld = new WithheldReports(context, relay, suspicions, health);
  const assessor = new Assessor(context, watches, {
    silent: ({ target, unansweredSinceMs = 0 }) => withheld.reportSilence(target.id, unansweredSinceMs),
    isMassFailure: () => suspicions.isMassFailure,
  });
  const sweep: Sweep = new Sweep(context, prober, watches, (id, sinceMs) => withheld.reportSilence(id, sinceMs));
  const ownRecord = new OwnRecord(context, prober, relay);
  const strangers = new Strangers(context, { prober, relay, graveyard, health });
  const cordons = new Cordons(context, relay, saved.cordonedPeers);
  const intake = new Intake(context, { relay, graveyard, suspicions, strangers, ownRecord, cordons });
  const exchange = new Exchange(context, graveyard, ownRecord, relay);
  const rounds = new Rounds(context, { watches, exchange, graveyard, relay });
  const remembered = new RememberedPeers(context, saved.peers);
  const dialler = new Dialler(context, { exchange, rounds, graveyard, remembered }, seeds);
  const witness = new Witness(context, prober, watches, facts);
  return {
    readiness: new Readiness(context, ownRecord, ready, stuckAfterMs),
    witness,
    cordons,
    canvass: new Canvass(context, witness),
    casebook: new Casebook(),
    health,
    prober,
    sweep,
    withheld,
    watches,
    assessor,
    suspicions,
    graveyard,
    relay,
    ownRecord,
    strangers,
    intake,
    exchange,
    rounds,
    remembered,
    dialler,
  };
}
