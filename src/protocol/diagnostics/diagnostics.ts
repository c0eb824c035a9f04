import { unknownMember } from '../core/errors.js';
import type { Handlers, Reply } from '../core/operations.js';
import { shuffled } from '../core/random.js';
import { byId, compareText } from '../core/text.js';
import type { Joiner } from '../membership/joining/joiner.js';
import type { Prober } from '../membership/probing/prober.js';
import type { Watches } from '../membership/probing/watches.js';
import type { Suspicions } from '../membership/suspicion/suspicions.js';
import type { Context } from '../membership/view/context.js';
import { describeMember } from '../membership/view/listing.js';
import { hasCrashed, isLive } from '../membership/view/record.js';
import { type Evidence, summarise, type WatcherView } from './evidence.js';
import type { Diagnosis, Finding } from './finding.js';
import { linkFindings } from './link-findings.js';
import { type DiagnosticsContext, type Facts, MAX_CHECKED_MEMBERS } from './messages.js';
import { downMembers, identityFindings, nodeFindings, notJoined } from './node-findings.js';
import type { DIAGNOSTICS_OPERATIONS, KeyListing } from './operations.js';
import { QueryClient } from './query-client.js';
import { QueryHandler } from './query-handler.js';
import { SuspicionHistory } from './suspicion-history.js';

const MAX_TRIED_DOWN = 4;

export interface DiagnosticsComponents {
  readonly prober: Prober;
  readonly watches: Watches;
  readonly suspicions: Suspicions;
  readonly joiner: Joiner;
}

/** Asks other members what they see, and answers their questions. None of it changes the view. */
export class Diagnostics {
  readonly handlers: Handlers<typeof DIAGNOSTICS_OPERATIONS, 'membership'> = {
    gatherEvidence: (input) => (reply) => this.#explain(input.id, reply),
    diagnose: (input) => (reply) => this.#diagnose(input.missing ?? [], reply),
    listKeys: (input) => (reply) => this.#listKeys(input.expected, reply),
  };
  readonly queryHandler: QueryHandler;
  readonly queryClient: QueryClient;
  readonly suspicionHistory = new SuspicionHistory();

  constructor(
    private readonly context: DiagnosticsContext,
    private readonly components: DiagnosticsComponents,
    facts: Facts,
  ) {
    this.queryHandler = new QueryHandler(context, components.prober, components.watches, facts);
    this.queryClient = new QueryClient(context, this.queryHandler);
  }

  #explain(id: string, reply: Reply<Evidence>): void {
    const { runtime, table, settings } = this.context;
    const record = table.visible(id);
    if (!record) throw unknownMember(id);
    const asked = table.watchersOf(id).sort(byId);
    const member = describeMember(this.context, record, runtime.nowMs);
    const reports = this.suspicionHistory.reportsOn(id, runtime.nowMs);
    this.queryClient.askAll(asked, { type: 'observation', about: id }, (observations) => {
      const watchers = asked.map(({ id: watcher }) => {
        const { type, ...sees } = observations.get(watcher) ?? { type: undefined };
        return { id: watcher, sees: type ? (sees as WatcherView['sees']) : null };
      });
      const majority = this.components.suspicions.majorityAgainst(record);
      const evidence = { member, threshold: settings.detector.threshold, majority, reports, watchers };
      const summary = summarise(record, evidence, runtime.self.id, hearsNobody(this.context));
      reply({ value: { ...evidence, summary } });
    });
  }

  #diagnose(missing: readonly string[], reply: Reply<Diagnosis>): void {
    const { runtime, table } = this.context;
    const { id: selfId } = runtime.self;
    const records = table.visibleRecords();
    const down = records
      .filter(({ id, status, verdict }) => status !== 'ALIVE' && verdict !== 'left' && !table.isCordoned(id))
      .sort(byId);
    const triedDown = [...shuffled(runtime.random, down)].slice(0, MAX_TRIED_DOWN);
    const asked = [table.self, ...table.sampleAlive(runtime.random, MAX_CHECKED_MEMBERS - 1 - triedDown.length)];
    const tried = [...asked, ...triedDown];
    const targets = tried.map(({ id, addr, boot }) => ({ id, addr, boot }));

    this.queryClient.askAll([...asked, ...triedDown.filter(isLive)], { type: 'checkup', targets }, (answers) => {
      const checkups = new Map([...answers].sort(([a], [b]) => compareText(a, b)));
      const ofLinks = linkFindings(selfId, tried, checkups);
      const explains = ({ code, members }: Finding, id: string): boolean =>
        code === 'CUT_OFF' || (code === 'ADVERTISE_UNREACHABLE' && members.includes(id));
      const unexplained = down.filter(({ id }) => !ofLinks.some((found) => explains(found, id)));
      const findings = [
        ...notJoined(selfId, this.components.joiner.joinProblem),
        ...identityFindings(records, missing),
        ...ofLinks,
        ...downMembers(unexplained, records.filter(({ status }) => status === 'ALIVE').length),
        ...nodeFindings(selfId, checkups),
      ];
      reply({ value: { checked: [...checkups.keys()], members: records.length, findings } });
    });
  }

  #listKeys(expected: readonly string[], reply: Reply<KeyListing>): void {
    const records = this.context.table.visibleRecords().sort(byId);
    this.queryClient.askAll(records.filter(isLive), { type: 'keys' }, (statements) => {
      const ids = [...new Set([...records.map(({ id }) => id), ...expected])].sort();
      const keysOf = (id: string): readonly string[] => statements.get(id)?.fingerprints ?? [];
      const keys = [...new Set(ids.flatMap(keysOf))].map((fingerprint) => ({
        fingerprint,
        heldBy: ids.filter((id) => keysOf(id).includes(fingerprint)),
        sealing: ids.filter((id) => keysOf(id)[0] === fingerprint),
      }));
      reply({ value: { keys, unanswered: ids.filter((id) => !statements.has(id)), members: ids.length } });
    });
  }
}

/** Several members should be speaking, and none has for a few heartbeats. */
function hearsNobody({ runtime, table, contacts, settings }: Context): boolean {
  const others = table.records().filter((record) => record.id !== runtime.self.id && !hasCrashed(record));
  const expected = others.filter((record) => isLive(record) || record.verdict === 'silent');
  const sinceMs = runtime.nowMs - 3 * settings.detector.heartbeatIntervalMs;
  return expected.length > 1 && expected.every(({ id }) => (contacts.get(id)?.lastHeardMs ?? sinceMs) <= sinceMs);
}
