import { listed, shellWord } from '../core/text.js';
import { hasCrashed, isLive, type MemberRecord } from '../membership/view/record.js';
import { type Finding, groupBy } from './finding.js';
import type { Checkup, Checkups } from './messages.js';
import { STALL_MEMORY_MS } from './query-handler.js';

/** How many round trips each of these should hold. */
const ROUND_TRIPS = {
  'detector.heartbeatIntervalMs': 2,
  'detector.fallbackTimeoutMs': 15,
  majorityGraceMs: 10,
  'quorum.electionTimeoutMs': 5,
};

/** Reads what the members say of themselves. */
export function nodeFindings(selfId: string, checkups: Checkups): Finding[] {
  return [
    stalls(checkups),
    differingKeys(checkups),
    differingSettings(checkups),
    tightTimings(selfId, checkups),
  ].flat();
}

export function notJoined(selfId: string, why: string): Finding[] {
  const problem = `This node has not joined: ${why}.`;
  return why ? [{ code: 'NOT_JOINED', members: [selfId], problem, mend: 'Fix that, or correct "seeds".' }] : [];
}

/** A node that sees half the cluster or more as down may well be on the small side of a partition. */
export function downMembers(down: readonly MemberRecord[], aliveCount: number): Finding[] {
  const mayBeSplit = down.filter((record) => !hasCrashed(record)).length >= aliveCount;
  return groupBy(down.map(({ id, status }) => [id, status])).map(([status, members]) => {
    const word = shellWord(members[0] as string);
    return {
      code: 'MEMBER_DOWN',
      members,
      problem: `${listed(members)} ${members.length > 1 ? 'are' : 'is'} ${status}, and that was not planned.`,
      mend: mayBeSplit
        ? 'So many at once suggests a partition, with this node on the smaller side. Run doctor on one of them, and forget or evict nobody until you have.'
        : `Run "forge-cli node explain ${word}". If it is gone for good, run "forge-cli node forget ${word}".`,
    };
  });
}

function stalls(checkups: Checkups): Finding[] {
  return [...checkups].flatMap(([id, { stallsMs }]): Finding[] => {
    if (stallsMs.length === 0) return [];
    const times = stallsMs.length === 1 ? 'once' : `${stallsMs.length} times`;
    const problem = `${id} stood still ${times} in the last ${STALL_MEMORY_MS / 60_000} minutes, for up to ${Math.max(...stallsMs)} ms.`;
    const mend = 'Look on its host for swapping, a CPU limit or stolen time.';
    return [{ code: 'STALLS', members: [id], problem, mend }];
  });
}

function differingKeys(checkups: Checkups): Finding[] {
  const unknownKeys = [...checkups].flatMap(([id, { unknownKeyAddr }]): Finding[] => {
    const problem = `${id} is refusing traffic from ${unknownKeyAddr}, which is under none of its keys.`;
    const mend = 'If that is a member, give it the keys that "forge-cli keys ls" shows.';
    return unknownKeyAddr ? [{ code: 'KEYS_DIFFER', members: [id], problem, mend }] : [];
  });
  const keysText = ([encrypting, ...others]: readonly string[]): string => [encrypting, ...others.sort()].join(' + ');
  const groups = groupBy([...checkups].map(([id, { fingerprints }]) => [id, keysText(fingerprints)]));
  const mend = 'Finish the rotation: give every node the same keys in the same order, and reload it.';
  return [...unknownKeys, ...disagreement('KEYS_DIFFER', 'The keys differ', groups, mend)];
}

function differingSettings(checkups: Checkups): Finding[] {
  const names = new Set([...checkups.values()].flatMap(({ settings }) => settings.map(({ name }) => name)));
  return [...names].flatMap((name) => {
    const values = [...checkups].flatMap(([id, checkup]) => {
      const value = settingOf(checkup, name);
      // A node with no quorum differs in "quorum" already.
      return value === undefined ? [] : [[id, value] as const];
    });
    const mend = 'Set it alike on every node, and restart those that change.';
    return disagreement('SETTINGS_DIFFER', `"${name}" differs`, groupBy(values), mend);
  });
}

function disagreement(code: Finding['code'], subject: string, groups: [string, string[]][], mend: string): Finding[] {
  if (groups.length < 2) return [];
  const problem = `${subject}: ${groups.map(([value, ids]) => `${value} on ${listed(ids)}`).join('; ')}.`;
  return [{ code, members: groups.slice(1).flatMap(([, ids]) => ids), problem, mend }];
}

function tightTimings(selfId: string, checkups: Checkups): Finding[] {
  const roundTrips = [...checkups].flatMap(([from, { links }]) =>
    links.map(({ to, roundTripMs }) => ({ from, to, ms: roundTripMs ?? 0 })),
  );
  const [slowest] = roundTrips.sort((a, b) => b.ms - a.ms);
  const own = checkups.get(selfId);
  if (!slowest || !own) return [];
  return Object.entries(ROUND_TRIPS).flatMap(([name, count]): Finding[] => {
    const value = Number(settingOf(own, name));
    if (!(value < count * slowest.ms)) return [];
    const problem = `"${name}" is ${value}, under ${count} round trips: ${slowest.from} to ${slowest.to} takes ${Math.round(slowest.ms)} ms.`;
    const mend = `Set it to ${Math.ceil((1.5 * count * slowest.ms) / 100) * 100} or more on every node.`;
    return [{ code: 'TIMING_TOO_TIGHT', members: [slowest.from, slowest.to], problem, mend }];
  });
}

function settingOf({ settings }: Checkup, name: string): string | undefined {
  return settings.find((setting) => setting.name === name)?.value;
}

/** Two members where there should be one. `missing` belong by the quorum's word, and are not in the table. */
export function identityFindings(records: readonly MemberRecord[], missing: readonly string[]): Finding[] {
  const live = new Set(records.filter(isLive).map(({ id }) => id));
  const hasLiveDuplicate = ([, ids]: [string, string[]]): boolean => ids.length > 1 && ids.some((id) => live.has(id));
  // The address of one that has left is free for the next.
  const byAddr = groupBy(records.filter(({ verdict }) => verdict !== 'left').map(({ id, addr }) => [id, addr]));
  const byFoldedId = groupBy([...records.map(({ id }) => id), ...missing].map((id) => [id, id.toLowerCase()]));
  return [
    ...byAddr.filter(hasLiveDuplicate).map(
      ([addr, ids]): Finding => ({
        code: 'ADDRESS_SHARED',
        members: ids.sort(),
        problem: `${listed(ids)} advertise the same address, ${addr}, and only one can be reached there.`,
        mend: 'Give each its own "advertise". If one has replaced another, run "forge-cli node forget" on the old id.',
      }),
    ),
    ...byFoldedId.filter(hasLiveDuplicate).flatMap(([, ids]): Finding[] => {
      const [gone, here] = [ids.find((id) => !live.has(id)), ids.find((id) => live.has(id))];
      if (gone === undefined) return [];
      const problem = `${gone} is down, and ${here} is running. Ids that differ in case are different members.`;
      const mend = `If that is the same host, start it with its old "id". Otherwise run "forge-cli node forget ${shellWord(gone)}".`;
      return [{ code: 'ID_CASE_DIFFERS', members: ids.sort(), problem, mend }];
    }),
  ];
}
