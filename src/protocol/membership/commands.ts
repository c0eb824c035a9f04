import { ForgeError, unknownMember } from '../errors.js';
import { diagnose, explain, listKeys } from '../inspection/inspector.js';
import { reasonProblem, refuseIf, tagsProblem } from '../limits.js';
import { datagramTo, probeStreamTo } from '../network.js';
import { DONE, type Reply } from '../runtime.js';
import { quote } from '../text.js';
import type { Context } from './context.js';
import type { MembershipCommand } from './io.js';
import type { Parts } from './parts.js';
import { buried, isLive, type Tags } from './record.js';

/** Carries out what an operator asks. A command that is refused has changed nothing. */
export function obey(context: Context, parts: Parts, command: MembershipCommand, reply: Reply): void {
  switch (command.type) {
    case 'cordon': {
      const { id, reason = context.table.cordon(id)?.reason ?? '' } = command;
      requireKnown(context, id);
      refuseIf('The reason', reasonProblem(reason));
      parts.cordons.set(id, true, reason);
      break;
    }
    case 'uncordon':
      requireKnown(context, command.id);
      parts.cordons.set(command.id, false, '');
      break;
    case 'forget':
      forget(context, parts, command.id);
      break;
    case 'setTags':
      setTags(parts, command.tags);
      break;
    case 'editTags': {
      const kept = Object.entries(context.table.self.tags).filter(([key]) => !command.remove.includes(key));
      setTags(parts, { ...Object.fromEntries(kept), ...command.set });
      reply({ value: context.table.self.tags });
      return;
    }
    case 'setReady':
      parts.readiness.want(command.ready);
      break;
    case 'setSeeds':
      parts.dialler.setSeeds(command.seeds);
      break;
    case 'leave':
      leave(context, parts);
      break;
    case 'setFacts':
      parts.witness.facts = command.facts;
      break;
    case 'explain':
      explain(context, parts, command.id, reply);
      return;
    case 'diagnose':
      diagnose(context, parts, command.missing ?? [], reply);
      return;
    case 'hearsRefusals':
      reply({ value: parts.health.hearsRefusals });
      return;
    case 'listKeys':
      listKeys(context, parts, command.expected, reply);
      return;
    case 'join':
      parts.dialler.join(command.seeds, reply);
      return;
  }
  reply(DONE);
}

/** Just after a restart of the whole cluster, a member that is still down is known by its cordon alone. */
function requireKnown({ table }: Context, id: string): void {
  if (table.visible(id) || table.isCordoned(id)) return;
  throw unknownMember(id);
}

function forget(context: Context, parts: Parts, id: string): void {
  requireKnown(context, id);
  const record = context.table.get(id);
  if (isLive(record)) {
    throw new ForgeError(
      'MEMBER_NOT_DEAD',
      `${quote(id)} is ${record.status}, and only a DEAD member can be forgotten. Stop it first.`,
    );
  }
  if (record) parts.relay.spread(buried(record, 'forgotten'));
  if (context.table.isCordoned(id)) parts.cordons.set(id, false, '');
}

function setTags({ ownRecord }: Parts, tags: Tags): void {
  refuseIf('The tags', tagsProblem(tags));
  ownRecord.update({ tags });
}

/** The watchers hear it first-hand, before they see the port close. The streams are for when datagrams are lost. */
function leave({ table }: Context, { relay, ownRecord, watches }: Parts): void {
  const watchers = table.watchersOf(table.self.id);
  table.merge(buried(table.self, 'left'));
  if (!ownRecord.isAnnounced) return;
  for (const { id, addr } of watchers) relay.tell(datagramTo(addr), id, table.self);
  for (const { target } of watches.all()) relay.tell(probeStreamTo(target.addr), target.id, table.self);
}
