import type { ErrorCode } from '../core/errors.js';
import { quote } from '../core/text.js';
import type { Context } from '../membership/view/context.js';
import { describeMember, type Member } from '../membership/view/listing.js';
import { isExcused } from '../membership/view/status.js';

/** One silent peer has as likely crashed. When all of several are silent, the fault is more likely here. */
const MIN_SILENT_PEERS = 2;

/** One reason why a node is not ready. A node that cannot be asked has the code of that failure. */
export interface Obstacle {
  readonly code: 'NOT_JOINED' | 'CUT_OFF' | 'CORDONED' | 'NOT_READY' | ErrorCode;
  readonly message: string;
}

/** Whether a node should be sent work. */
export interface Readiness {
  readonly ready: boolean;
  readonly reasons: readonly Obstacle[];
}

/** What a node's view says of the node itself. */
export interface OwnState {
  readonly self: Member;
  /** How many peers it should hear, if it is cut off from all of them. Otherwise 0. */
  readonly cutOffFrom: number;
}

interface Circumstances extends OwnState {
  /** It has joined, or has nobody to join. */
  readonly isInCluster: boolean;
  readonly quorum: { readonly quorate: boolean; readonly problems: readonly string[] } | undefined;
}

export function readinessOf({ isInCluster, self, cutOffFrom, quorum }: Circumstances): Readiness {
  const reason = self.cordonReason ? ` (${quote(self.cordonReason)})` : '';
  const cutOff = `This node hears none of its ${cutOffFrom} peers. Check its network, or forget them if they are gone for good.`;
  const [cause = 'Run "forge-cli quorum status".'] = quorum?.problems ?? [];
  const checks: [boolean | undefined, Obstacle['code'], string][] = [
    [!isInCluster, 'NOT_JOINED', 'No peer has answered yet. Check "seeds", and see the log.'],
    [isInCluster && cutOffFrom > 0, 'CUT_OFF', cutOff],
    [self.cordoned, 'CORDONED', `This node is cordoned${reason}. Uncordon it when the work is done.`],
    [!self.ready, 'NOT_READY', 'Its application is not ready for work. Wait for it.'],
    [quorum?.quorate === false, 'NO_QUORUM', `This node is not quorate. ${cause}`],
  ];
  const reasons = checks.flatMap(([applies, code, message]) => (applies ? { code, message } : []));
  return { ready: reasons.length === 0, reasons };
}

/**
 * Statuses alone would be slow to tell: a cut-off node goes on holding ALIVE all the members that it does not watch.
 * If it `hearsRefusals`, its network works, and it is its peers' processes that have ended.
 */
export function ownStateOf(context: Context, hearsRefusals: boolean): OwnState {
  const { runtime, table, contacts, settings } = context;
  const sinceMs = runtime.nowMs - settings.detector.fallbackTimeoutMs;
  const expected = table
    .visibleRecords()
    .filter((record) => record !== table.self && !isExcused(record, table.isCordoned(record.id)));
  const hearsAny = expected.some(
    ({ id, status }) => status === 'ALIVE' && (contacts.get(id)?.lastHeardMs ?? -Infinity) >= sinceMs,
  );
  const isCutOff = !hearsRefusals && !hearsAny && expected.length >= MIN_SILENT_PEERS;
  return { self: describeMember(context, table.self, runtime.nowMs), cutOffFrom: isCutOff ? expected.length : 0 };
}
