import type { Client } from '../api/client.js';
import { type Job, jobsOf } from '../api/jobs.js';
import type { About, GroupInfo } from '../api/operations.js';
import { ForgeError } from '../protocol/core/errors.js';
import { listed, printable, quote } from '../protocol/core/text.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import type { Member } from '../protocol/membership/view/listing.js';
import type { QuorumStatus } from '../protocol/quorum/operations.js';
import { allNotesText, STATUS_STYLES } from './member-text.js';
import { paint } from './output.js';
import { groupHeadline } from './shard-commands.js';
import { duration, facts, sortedBy, table } from './table.js';

/** So that it fits one screen. The JSON has all. */
const MAX_ROWS = 8;

interface Problem {
  readonly code: string;
  readonly message: string;
}

/** `quorum` is null without one, and the work also while its leader cannot be asked. */
export interface Summary {
  readonly node: About & { readonly ready: boolean };
  readonly members: readonly Member[];
  readonly quorum: QuorumStatus | null;
  readonly jobs: readonly Job[] | null;
  readonly leases: readonly LeaseInfo[] | null;
  readonly groups: readonly GroupInfo[] | null;
  readonly problems: readonly Problem[];
}

export async function readSummary(node: Client): Promise<Summary> {
  const problems: Problem[] = [];
  const note = (error: unknown): null => {
    if (!(error instanceof ForgeError) || error.code === 'NOT_RUNNING') throw error;
    if (error.code !== 'QUORUM_OFF') problems.push({ code: error.code, message: error.message });
    return null;
  };
  const [about, members, { ready, reasons }, warnings, wanted, quorum] = await Promise.all([
    node.call('about'),
    node.call('members'),
    node.call('readiness'),
    node.call('warnings'),
    node.call('jobs'),
    node.call('status').catch(note),
  ]);
  const work = quorum?.quorate && (await Promise.all([node.call('leases'), node.call('groups')]).catch(note));
  const [leases = null, groups = null] = work || [];
  const jobs = leases && jobsOf(wanted, leases);
  const isSaid = (problem: string): boolean => reasons.some(({ message }) => message.includes(problem));
  problems.unshift(
    ...reasons,
    ...memberProblems(members),
    ...(quorum?.problems ?? []).flatMap((message) => (isSaid(message) ? [] : { code: 'QUORUM', message })),
    ...jobProblems(jobs ?? []),
    ...(groups ?? []).flatMap(groupProblem),
    ...warnings.map(({ code, message, agoMs }) => ({ code, message: `${duration(agoMs)} ago: ${message}` })),
  );
  return { node: { ...about, ready }, members, quorum, jobs, leases, groups, problems };
}

function memberProblems(members: readonly Member[]): Problem[] {
  const down = members.filter(({ status, cause, cordoned }) => status !== 'ALIVE' && cause !== 'left' && !cordoned);
  const ids = sortedBy(down, ({ id }) => id).map(({ id }) => id);
  const message = `Down, and not as planned: ${listed(ids)}. "forge-cli node explain ID" says who saw what.`;
  return ids.length > 0 ? [{ code: 'MEMBER_DOWN', message }] : [];
}

function jobProblems(jobs: readonly Job[]): Problem[] {
  const idle = jobs.flatMap(({ name, holder }) => (holder ? [] : name));
  const message = `Nobody runs ${listed(idle)}. Each needs a process whose node is ready, is not cordoned and has its tags, and work that does not fail.`;
  return idle.length > 0 ? [{ code: 'JOB_UNOWNED', message }] : [];
}

function groupProblem({ name, count, unowned }: GroupInfo): Problem[] {
  const message = `${unowned.length} of the ${count} shards of ${quote(name)} have no owner. Start a process that runs them, or drop the group.`;
  return unowned.length > 0 ? [{ code: 'SHARDS_UNOWNED', message }] : [];
}

export function summaryText({ node, members, quorum, leases, groups, problems, ...rest }: Summary): string {
  const jobs = sortedBy(rest.jobs ?? [], ({ name }) => name);
  const head = facts({
    Node: `${node.id} of ${node.cluster}, at ${node.addr}, ${node.ready ? 'ready' : 'not ready'}`,
    Members: membersText(members, quorum?.missing ?? []),
    Quorum: quorum ? quorumText(quorum) : 'off',
    ...(quorum && { Work: leases && groups ? workText(jobs, leases, groups) : 'not known' }),
  });
  const notable = members.filter(({ status, cordoned, ready }) => status !== 'ALIVE' || cordoned || !ready);
  const blocks = [
    head,
    firstOf(troubleFirst(notable), 'node ls', memberTable),
    firstOf(jobs, 'lease ls', jobTable),
    firstOf(
      sortedBy(groups ?? [], ({ name }) => name),
      'shards ls',
      (shown) => shown.map(groupHeadline).join('\n'),
    ),
    firstOf(problems, 'status --json', (shown) => shown.map(problemText).join('\n')) ||
      `${paint('green', 'Nothing is known to be wrong.')} "forge-cli doctor" also tries the links and compares the settings.`,
  ];
  return blocks.filter(Boolean).join('\n\n');
}

function firstOf<Row>(rows: readonly Row[], command: string, render: (rows: readonly Row[]) => string): string {
  const more = paint('dim', `and ${rows.length - MAX_ROWS} more: see "forge-cli ${command}"`);
  return rows.length > MAX_ROWS ? `${render(rows.slice(0, MAX_ROWS))}\n${more}` : rows.length > 0 ? render(rows) : '';
}

function troubleFirst(members: readonly Member[]): Member[] {
  const isTrouble = ({ status, planned }: Member): number => Number(status !== 'ALIVE' && !planned);
  return sortedBy(members, ({ id }) => id).sort((a, b) => isTrouble(b) - isTrouble(a));
}

const counted = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .flatMap(([noun, count]) => (count > 0 ? `${count} ${noun.replace('(s)', count === 1 ? '' : 's')}` : []))
    .join(', ');

function membersText(members: readonly Member[], missing: readonly string[]): string {
  const count = (status: string): number => members.filter((member) => member.status === status).length;
  const present = counted({ ALIVE: count('ALIVE'), SUSPECT: count('SUSPECT'), DEAD: count('DEAD') });
  return missing.length > 0 ? `${present}, ${missing.length} missing (${listed(missing)})` : present;
}

function quorumText({ quorate, leader, term, voters }: QuorumStatus): string {
  const kept = voters.length > 0 ? `, voters ${voters.join(', ')}` : '';
  return `${quorate ? 'quorate' : 'NOT quorate'}, leader ${leader ?? 'none'}, term ${term}${kept}`;
}

function workText(jobs: readonly Job[], leases: readonly LeaseInfo[], groups: readonly GroupInfo[]): string {
  const schedules = jobs.filter(({ kind }) => kind === 'schedule').length;
  const counts = {
    'singleton(s)': jobs.length - schedules,
    'schedule(s)': schedules,
    'group(s) of shards': groups.length,
    'lease(s)': leases.filter(({ kind }) => !kind).length,
  };
  return counted(counts) || 'none';
}

function memberTable(members: readonly Member[]): string {
  return table(members, [
    { title: 'MEMBER', text: ({ id }) => id, style: () => 'bold' },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => STATUS_STYLES[status] },
    { title: 'NOTES', text: allNotesText },
  ]);
}

function jobTable(jobs: readonly Job[]): string {
  return table(jobs, [
    { title: 'JOB', text: ({ name }) => name, style: () => 'bold' },
    { title: 'KIND', text: ({ kind = '' }) => kind },
    {
      title: 'RUNS ON',
      text: ({ holder = 'nobody', ending }) => (ending ? `${holder}, which is to give it up` : holder),
    },
  ]);
}

const problemText = ({ code, message }: Problem): string => `${paint('yellow', code)}: ${printable(message)}`;
