import { ForgeError, unknownMember } from '../core/errors.js';
import { reasonProblem, refuseIf, tagsProblem } from '../core/limits.js';
import { datagramTo, probeStreamTo } from '../core/network.js';
import { DONE, type Reply } from '../core/runtime.js';
import { quote } from '../core/text.js';
import { diagnose, explain, listKeys } from '../diagnostics/diagnostics.js';
import type { Components } from './components.js';
import type { MembershipCommand } from './io.js';
import type { Context } from './view/context.js';
import { declaredDead, isLive, type Tags } from './view/record.js';

/** Carries out what an operator asks. A command that is refused has changed nothing. */
export function obey(context: Context, components: Components, command: MembershipCommand, reply: Reply): void {
  switch (command.type) {
    case 'cordon': {
      const { id, reason = context.table.cordon(id)?.reason ?? '' } = command;
      requireKnown(context, id);
      refuseIf('The reason', reasonProblem(reason));
      components.cordons.set(id, true, reason);
      break;
    }
    case 'uncordon':
      requireKnown(context, command.id);
      components.cordons.set(command.id, false, '');
      break;
    case 'forget':
      forget(context, components, command.id);
      break;
    case 'setTags':
      setTags(components, command.tags);
      break;
    case 'editTags': {
      const kept = Object.entries(context.table.self.tags).filter(([key]) => !command.remove.includes(key));
      setTags(components, { ...Object.fromEntries(kept), ...command.set });
      reply({ value: context.table.self.tags });
      return;
    }
    case 'setReady':
      components.readiness.want(command.ready);
      break;
    case 'setSeeds':
      components.joiner.setSeeds(command.seeds);
      break;
    case 'leave':
      leave(context, components);
      break;
    case 'setFacts':
      components.queryHandler.facts = command.facts;
      break;
    case 'explain':
      explain(context, components, command.id, reply);
      return;
    case 'diagnose':
      diagnose(context, components, command.missing ?? [], reply);
      return;
    case 'hearsRefusals':
      reply({ value: components.health.hearsRefusals });
      return;
    case 'listKeys':
      listKeys(context, components, command.expected, reply);
      return;
    case 'join':
      components.joiner.join(command.seeds, reply);
      return;
  }
  reply(DONE);
}

/** Just after a restart of the whole cluster, a member that is still down is known by its cordon alone. */
function requireKnown({ table }: Context, id: string): void {
  if (table.visible(id) || table.isCordoned(id)) return;
  throw unknownMember(id);
}

function forget(context: Context, components: Components, id: string): void {
  requireKnown(context, id);
  const record = context.table.get(id);
  if (isLive(record)) {
    throw new ForgeError(
      'MEMBER_NOT_DEAD',
      `${quote(id)} is ${record.status}, and only a DEAD member can be forgotten. Stop it first.`,
    );
  }
  if (record) components.broadcasts.spread(declaredDead(record, 'forgotten'));
  if (context.table.isCordoned(id)) components.cordons.set(id, false, '');
}

function setTags({ refuter }: Components, tags: Tags): void {
  refuseIf('The tags', tagsProblem(tags));
  refuter.update({ tags });
}

/** The watchers hear it first-hand, before they see the port close. The streams are for when datagrams are lost. */
function leave({ table }: Context, { broadcasts, refuter, watches }: Components): void {
  const watchers = table.watchersOf(table.self.id);
  table.merge(declaredDead(table.self, 'left'));
  if (!refuter.isAnnounced) return;
  for (const { id, addr } of watchers) broadcasts.tell(datagramTo(addr), id, table.self);
  for (const { target } of watches.all()) broadcasts.tell(probeStreamTo(target.addr), target.id, table.self);
}
