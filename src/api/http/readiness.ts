import { quote } from '../../protocol/core/text.js';
import type { Member } from '../../protocol/membership/view/listing.js';

/** One silent peer has as likely crashed. When all of several are silent, the fault is more likely here. */
const MIN_SILENT_PEERS = 2;

export interface Obstacle {
  readonly code: 'NOT_JOINED' | 'CUT_OFF' | 'CORDONED' | 'NOT_READY' | 'NO_QUORUM';
  readonly message: string;
}

interface Circumstances {
  /** It has joined, or has nobody to join. */
  readonly isInCluster: boolean;
  readonly self: Member | undefined;
  /** The other members, but for those whose absence was announced. */
  readonly expectedPeers: readonly Member[];
  readonly maxSilenceMs: number;
  /** Hosts refuse its connections, so its network works, and it is their processes that have ended. */
  readonly hearsRefusals: boolean;
  readonly quorum: { readonly quorate: boolean; readonly problems: readonly string[] } | undefined;
}

/** Why this node should be sent no work. None: it is ready. */
export function obstaclesTo(circumstances: Circumstances): Obstacle[] {
  const { isInCluster, self, expectedPeers, quorum } = circumstances;
  const reason = self?.cordonReason ? ` (${quote(self.cordonReason)})` : '';
  const cutOff = `This node hears none of its ${expectedPeers.length} peers. Check its network, or forget them if they are gone for good.`;
  const [cause = 'Run "forge-cli quorum status".'] = quorum?.problems ?? [];
  const checks: [boolean | undefined, Obstacle['code'], string][] = [
    [!isInCluster, 'NOT_JOINED', 'No peer has answered yet. Check "seeds", and see the log.'],
    [isInCluster && isCutOff(circumstances), 'CUT_OFF', cutOff],
    [self?.cordoned, 'CORDONED', `This node is cordoned${reason}. Uncordon it when the work is done.`],
    [self?.ready === false, 'NOT_READY', 'Its application is not ready for work. Wait for it.'],
    [quorum?.quorate === false, 'NO_QUORUM', `This node is not quorate. ${cause}`],
  ];
  return checks.flatMap(([applies, code, message]) => (applies ? { code, message } : []));
}

/** Statuses alone would be slow to tell: a cut-off node goes on holding ALIVE all the members that it does not watch. */
function isCutOff({ expectedPeers, maxSilenceMs, hearsRefusals }: Circumstances): boolean {
  const isHeard = ({ status, lastHeardMs }: Member): boolean =>
    status === 'ALIVE' && lastHeardMs !== null && lastHeardMs <= maxSilenceMs;
  return !hearsRefusals && expectedPeers.length >= MIN_SILENT_PEERS && !expectedPeers.some(isHeard);
}
