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
  readonly lacksQuorum: boolean;
}

/** Why this node should be sent no work. None: it is ready. */
export function obstaclesTo(circumstances: Circumstances): Obstacle[] {
  const { isInCluster, self, expectedPeers, lacksQuorum } = circumstances;
  const reason = self?.cordonReason ? ` (${quote(self.cordonReason)})` : '';
  const obstacles: (Obstacle | false)[] = [
    !isInCluster && { code: 'NOT_JOINED', message: 'No peer has answered yet. Check "seeds", and see the log.' },
    isInCluster &&
      isCutOff(circumstances) && {
        code: 'CUT_OFF',
        message: `This node hears none of its ${expectedPeers.length} peers. Check its network, or forget them if they are gone for good.`,
      },
    self?.cordoned === true && {
      code: 'CORDONED',
      message: `This node is cordoned${reason}. Uncordon it when the work is done.`,
    },
    self?.ready === false && { code: 'NOT_READY', message: 'Its application is not ready for work. Wait for it.' },
    lacksQuorum && { code: 'NO_QUORUM', message: 'This node is not quorate. Run "forge-cli quorum status".' },
  ];
  return obstacles.filter((obstacle) => obstacle !== false);
}

/** Statuses alone would be slow to tell: a cut-off node goes on holding ALIVE all the members that it does not watch. */
function isCutOff({ expectedPeers, maxSilenceMs, hearsRefusals }: Circumstances): boolean {
  const isHeard = ({ status, lastHeardMs }: Member): boolean =>
    status === 'ALIVE' && lastHeardMs !== null && lastHeardMs <= maxSilenceMs;
  return !hearsRefusals && expectedPeers.length >= MIN_SILENT_PEERS && !expectedPeers.some(isHeard);
}
