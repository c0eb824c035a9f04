import { ForgeError, unknownMember } from '../core/errors.js';
import { reasonProblem, refuseIf, type Tags, tagsProblem } from '../core/limits.js';
import { datagramTo, streamTo } from '../core/network.js';
import type { Handlers } from '../core/operations.js';
import { byId, quote } from '../core/text.js';
import { ownStateOf } from '../diagnostics/readiness.js';
import type { Components } from './components.js';
import type { FullContext } from './io.js';
import type { MEMBERSHIP_OPERATIONS } from './operations.js';
import { type DetectorFigures, describeFigures, listMembers, type Member } from './view/listing.js';
import { declaredDead, isLive } from './view/record.js';

type MembershipHandlers = Handlers<typeof MEMBERSHIP_OPERATIONS, 'membership'>;

/** Carries out the membership actor's operations. A call that fails has changed nothing. */
export function membershipHandlers(context: FullContext, components: Components): MembershipHandlers {
  const { runtime, table, contacts, settings } = context;
  const { cordons, broadcasts, refuter, watches, readiness, joiner, health, diagnostics } = components;
  const members = (): Member[] => listMembers(context, runtime.nowMs);
  const detectorFigures = (): DetectorFigures[] =>
    [...contacts.keys()].map((id) => describeFigures(context, id, watches.get(id) !== undefined)).sort(byId);

  /** Just after a restart of the whole cluster, a member that is still down is known by its cordon alone. */
  function requireKnown(id: string): void {
    if (!table.visible(id) && !table.isCordoned(id)) throw unknownMember(id);
  }

  function setTags(tags: Tags): Tags {
    refuseIf('The tags', tagsProblem(tags));
    refuter.update({ tags });
    runtime.perform({ type: 'checkpoint', options: { tags } });
    return table.self.tags;
  }

  return {
    ...diagnostics.handlers,
    members,
    detectorFigures,
    snapshot: () => ({
      self: table.self,
      members: members(),
      records: table.records(),
      cordons: table.cordons(),
      detector: detectorFigures(),
      watchers: table.records().map(({ id }) => [id, table.watchersOf(id).map((watcher) => watcher.id)]),
      digest: table.digest,
      settings,
    }),
    ownState: () => ownStateOf(context, health.hearsRefusals),
    join: (input) => (reply) => joiner.join(input.addrs, reply),
    setTags: ({ tags }) => void setTags(tags),

    editTags({ set, remove = [] }) {
      const kept = Object.entries(table.self.tags).filter(([key]) => !remove.includes(key));
      return setTags({ ...Object.fromEntries(kept), ...set });
    },

    setReady({ ready }) {
      readiness.want(ready);
      runtime.perform({ type: 'checkpoint', options: { ready } });
    },

    reconfigure({ seeds, facts, tags }) {
      if (tags) setTags(tags);
      if (seeds) joiner.setSeeds(seeds);
      if (facts) diagnostics.queryHandler.facts = facts;
    },

    cordon({ id, reason = table.cordon(id)?.reason ?? '' }) {
      requireKnown(id);
      refuseIf('The reason', reasonProblem(reason));
      cordons.set(id, true, reason);
    },

    uncordon({ id }) {
      requireKnown(id);
      cordons.set(id, false, '');
    },

    forgetMember({ id }) {
      requireKnown(id);
      const record = table.get(id);
      if (isLive(record)) {
        throw new ForgeError(
          'MEMBER_NOT_DEAD',
          `${quote(id)} is ${record.status}, and only a DEAD member can be forgotten. Stop it first.`,
        );
      }
      if (record) broadcasts.spread(declaredDead(record, 'forgotten'));
      if (table.isCordoned(id)) cordons.set(id, false, '');
    },

    /** The watchers hear it first-hand, before they see the port close. The streams are for when datagrams are lost. */
    sayGoodbye() {
      const watchers = table.watchersOf(table.self.id);
      table.merge(declaredDead(table.self, 'left'));
      if (!refuter.isAnnounced) return;
      for (const { id, addr } of watchers) broadcasts.tell(datagramTo(addr), id, table.self);
      for (const { target } of watches.all()) broadcasts.tell(streamTo(target.addr, 'watch'), target.id, table.self);
    },
  };
}
