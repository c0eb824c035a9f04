import { Assessor } from './assessor.js';
import type { Context } from './context.js';
import { Dialler } from './dialler.js';
import { Exchange } from './exchange.js';
import { Graveyard } from './graveyard.js';
import { Intake } from './intake.js';
import { OwnRecord } from './own-record.js';
import { Prober } from './prober.js';
import type { MemberRecord, Peer } from './record.js';
import { Relay } from './relay.js';
import { RememberedPeers } from './remembered.js';
import { Rounds } from './rounds.js';
import { Strangers } from './strangers.js';
import { Suspicions } from './suspicions.js';
import { Watches } from './watches.js';

export interface Parts {
  readonly prober: Prober;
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
}

/** Wires the parts of the membership machine together. */
export function assemble(
  context: Context,
  startedAtMs: number,
  peers: readonly Peer[],
  seeds: readonly string[],
): Parts {
  const { table } = context;
  const prober = new Prober(context, startedAtMs);
  const graveyard = new Graveyard(context);
  const watches: Watches = new Watches(context, prober, {
    unanswered: () => assessor.hurry(),
    crashed: (id) => suspicions.report(table.get(id) as MemberRecord, true),
  });
  const relay = new Relay(context, watches, graveyard);
  const suspicions = new Suspicions(context, relay, graveyard);
  const assessor = new Assessor(context, watches, ({ target, unansweredSinceMs = 0 }) => {
    relay.holdUnlessHeardSince(unansweredSinceMs);
    suspicions.report(table.get(target.id) as MemberRecord, false);
  });
  const ownRecord = new OwnRecord(context, prober, relay);
  const strangers = new Strangers(context, prober, relay, graveyard);
  const intake = new Intake(context, { relay, graveyard, suspicions, strangers, ownRecord });
  const exchange = new Exchange(context, graveyard, ownRecord);
  const rounds = new Rounds(context, watches, exchange);
  const remembered = new RememberedPeers(peers);
  const dialler = new Dialler(context, { exchange, rounds, graveyard, remembered }, seeds);
  return {
    prober,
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
