import { unknownMember } from '../core/errors.js';
import { shuffled } from '../core/random.js';
import type { Reply } from '../core/runtime.js';
import { byId } from '../core/text.js';
import type { Components } from '../membership/components.js';
import type { Context } from '../membership/view/context.js';
import { describeMember } from '../membership/view/listing.js';
import { hasCrashed, isLive, type MemberRecord } from '../membership/view/record.js';
import { type Evidence, summarise } from './evidence.js';
import type { Finding } from './finding.js';
import { identityFindings } from './identity-findings.js';
import { linkFindings } from './link-findings.js';
import { MAX_CHECKED_MEMBERS } from './messages.js';
import { downMembers, nodeFindings } from './node-findings.js';

const MAX_TRIED_DOWN = 4;

export interface Diagnosis {
  /** The members whose links and settings were tried. In a large cluster, each run tries others. */
  readonly checked: readonly string[];
  readonly members: number;
  readonly findings: readonly Finding[];
}

export interface KeyListing {
  readonly keys: readonly {
    readonly fingerprint: string;
    readonly heldBy: readonly string[];
    readonly sealing: readonly string[];
  }[];
  /** Their keys are unknown. Those that are down would come back with the keys that they had. */
  readonly unanswered: readonly string[];
  readonly members: number;
}

export function explain(
  context: Context,
  { queryClient, suspicionHistory, suspicions }: Components,
  id: string,
  reply: Reply,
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
      } satisfies Evidence,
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

export function diagnose(
  { runtime, table }: Context,
  { queryClient, joiner }: Components,
  missing: readonly string[],
  reply: Reply,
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
            mend: 'Mend that, or correct "seeds".',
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
    reply({ value: { checked: [...checkups.keys()], members: records.length, findings } satisfies Diagnosis });
  });
}

/** `expected` are those that belong by the quorum's word, which outlasts reaping. */
export function listKeys(
  { table }: Context,
  { queryClient }: Components,
  expected: readonly string[],
  reply: Reply,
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
      value: { keys, unanswered: ids.filter((id) => !statements.has(id)), members: ids.length } satisfies KeyListing,
    });
  });
}
