import { unknownMember } from '../core/errors.js';
import type { Handlers, Reply } from '../core/operations.js';
import { shuffled } from '../core/random.js';
import { byId } from '../core/text.js';
import type { Joiner } from '../membership/joining/joiner.js';
import type { Prober } from '../membership/probing/prober.js';
import type { Watches } from '../membership/probing/watches.js';
import type { Suspicions } from '../membership/suspicion/suspicions.js';
import type { Context } from '../membership/view/context.js';
import { describeMember } from '../membership/view/listing.js';
import { hasCrashed, isLive, type MemberRecord } from '../membership/view/record.js';
import { type Evidence, summarise } from './evidence.js';
import type { Diagnosis, Finding } from './finding.js';
import { linkFindings } from './link-findings.js';
import { type DiagnosticsContext, type Facts, MAX_CHECKED_MEMBERS } from './messages.js';
import { downMembers, identityFindings, nodeFindings } from './node-findings.js';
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
  readonly queryHandler: QueryHandler;
  readonly queryClient: QueryClient;
  readonly suspicionHistory = new SuspicionHistory();
  readonly handlers: Handlers<typeof DIAGNOSTICS_OPERATIONS, 'membership'>;

  constructor(
    context: DiagnosticsContext,
    { prober, watches, suspicions, joiner }: DiagnosticsComponents,
    facts: Facts,
  ) {
    this.queryHandler = new QueryHandler(context, prober, watches, facts);
    this.queryClient = new QueryClient(context, this.queryHandler);
    this.handlers = {
      gatherEvidence: (input) => (reply) => explain(context, this, suspicions, input.id, reply),
      diagnose: (input) => (reply) => diagnose(context, this, joiner, input.missing ?? [], reply),
      listKeys: (input) => (reply) => listKeys(context, this, input.expected, reply),
    };
  }
}

function explain(
  context: Context,
  { queryClient, suspicionHistory }: Diagnostics,
  suspicions: Suspicions,
  id: string,
  reply: Reply<Evidence>,
): void {
  const { runtime, table, settings } = context;
  const record = table.visible(id);
  if (!record) throw unknownMember(id);
  const watchers = table.watchersOf(id).sort(byId);
  const member = describeMember(context, record, runtime.nowMs);
  const reports = suspicionHistory.reportsOn(id, runtime.nowMs);
  queryClient.askAll(watchers, { type: 'observation', about: id }, (observations) => {
    const views = watchers.map(({ id: watcher }) => {
      const { type, ...sees } = observations.get(watcher) ?? { type: undefined };
      return { id: watcher, sees: type ? (sees as Evidence['watchers'][number]['sees']) : null };
    });
    const evidence = {
      member,
      threshold: settings.detector.threshold,
      majority: suspicions.majorityAgainst(record),
      reports,
      watchers: views,
    };
    reply({
      value: {
        ...evidence,
        summary: summarise(record, evidence, runtime.self.id, hearsNobody(context)),
      },
    });
  });
}

/** Several members should be speaking, and none has for a few heartbeats. */
function hearsNobody({ runtime, table, contacts, settings }: Context): boolean {
  const expected = table
    .records()
    .filter(
      (record) =>
        record.id !== runtime.self.id && (isLive(record) || record.verdict === 'silent') && !hasCrashed(record),
    );
  const sinceMs = runtime.nowMs - 3 * settings.detector.heartbeatIntervalMs;
  return expected.length > 1 && expected.every(({ id }) => (contacts.get(id)?.lastHeardMs ?? sinceMs) <= sinceMs);
}

function diagnose(
  { runtime, table }: Context,
  { queryClient }: Diagnostics,
  joiner: Joiner,
  missing: readonly string[],
  reply: Reply<Diagnosis>,
): void {
  const { id: selfId } = runtime.self;
  const records = table.records().filter(({ verdict }) => verdict !== 'forgotten');
  const down = records
    .filter(({ id, status, verdict }) => status !== 'ALIVE' && verdict !== 'left' && !table.isCordoned(id))
    .sort(byId);
  const triedDown = [...shuffled(runtime.random, down)].slice(0, MAX_TRIED_DOWN);
  const asked = [table.self, ...table.sampleAlive(runtime.random, MAX_CHECKED_MEMBERS - 1 - triedDown.length)];
  const tried = [...asked, ...triedDown];
  const targets = tried.map(({ id, addr, boot }) => ({ id, addr, boot }));

  queryClient.askAll([...asked, ...triedDown.filter(isLive)], { type: 'checkup', targets }, (answers) => {
    const checkups = new Map([...answers].sort(([a], [b]) => byId({ id: a }, { id: b })));
    const ofLinks = linkFindings(selfId, tried, checkups);
    const isExplained = ({ id }: MemberRecord): boolean =>
      ofLinks.some(
        ({ code, members }) => code === 'CUT_OFF' || (code === 'ADVERTISE_UNREACHABLE' && members.includes(id)),
      );
    const problem = joiner.joinProblem;
    const unjoined: Finding[] = problem
      ? [
          {
            code: 'NOT_JOINED',
            members: [selfId],
            problem: `This node has not joined: ${problem}.`,
            mend: 'Fix that, or correct "seeds".',
          },
        ]
      : [];
    const findings = [
      ...unjoined,
      ...identityFindings(records, missing),
      ...ofLinks,
      ...downMembers(
        down.filter((record) => !isExplained(record)),
        records.filter(({ status }) => status === 'ALIVE').length,
      ),
      ...nodeFindings(selfId, checkups),
    ];
    reply({ value: { checked: [...checkups.keys()], members: records.length, findings } });
  });
}

function listKeys(
  { table }: Context,
  { queryClient }: Diagnostics,
  expected: readonly string[],
  reply: Reply<KeyListing>,
): void {
  const records = table
    .records()
    .filter(({ verdict }) => verdict !== 'forgotten')
    .sort(byId);
  queryClient.askAll(records.filter(isLive), { type: 'keys' }, (statements) => {
    const ids = [...new Set([...records.map(({ id }) => id), ...expected])].sort();
    const keysOf = (id: string): readonly string[] => statements.get(id)?.fingerprints ?? [];
    const keys = [...new Set(ids.flatMap(keysOf))].map((fingerprint) => ({
      fingerprint,
      heldBy: ids.filter((id) => keysOf(id).includes(fingerprint)),
      sealing: ids.filter((id) => keysOf(id)[0] === fingerprint),
    }));
    reply({
      value: { keys, unanswered: ids.filter((id) => !statements.has(id)), members: ids.length },
    });
  });
}
