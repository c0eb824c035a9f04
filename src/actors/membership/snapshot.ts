import type { MembershipOptions } from '../../protocol/membership/io.js';
import type { Membership } from '../../protocol/membership/membership.js';
import type { DetectorFigures, Member } from '../../protocol/membership/view/listing.js';
import type { Cordon, MemberRecord } from '../../protocol/membership/view/record.js';

/** All that the membership actor holds at one moment, for the REPL. */
export interface Snapshot {
  readonly self: MemberRecord;
  readonly members: Member[];
  readonly records: MemberRecord[];
  readonly cordons: Cordon[];
  readonly detector: DetectorFigures[];
  readonly watchers: [subject: string, watchers: string[]][];
  readonly digest: number;
  readonly settings: MembershipOptions['settings'];
}

export function snapshotOf(membership: Membership, options: MembershipOptions, nowMs: number): Snapshot {
  const { table } = membership;
  const records = table.records();
  return {
    self: table.get(options.id) as MemberRecord,
    members: membership.members(nowMs),
    records,
    cordons: table.cordons(),
    detector: membership.detectorFigures(nowMs),
    watchers: records.map(({ id }) => [id, table.watchersOf(id).map((watcher) => watcher.id)]),
    digest: table.digest,
    settings: options.settings,
  };
}
