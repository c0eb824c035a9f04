import { listed, shellWord } from '../core/text.js';
import { isLive, type MemberRecord } from '../membership/view/record.js';
import { type Finding, groupBy } from './finding.js';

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
