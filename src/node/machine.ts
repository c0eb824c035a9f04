import type { HostPulse } from '../actors/membership/host-pulse.js';
import type { Platform, WorkClock } from '../actors/runtime/platform.js';
import type { NodeService } from '../api/service.js';
import type { Config } from '../config/config.js';
import type { SavedState } from '../protocol/membership/io.js';
import type { StateFile } from '../storage/state-file.js';
import type { TokenGuard } from '../storage/token-guard.js';

/** Notes what to undo when the node stops, or fails to start. */
export type Defer = (close: () => unknown) => void;

/** All that an engine needs of the machine under it: the real one, or a simulated one in a test cluster. */
export interface Machine {
  readonly platform: Platform;
  /** For leases, and for the work under them. */
  readonly workClock: WorkClock;
  wallClockMs(): number;
  /** Takes what the node must have before its actors start. */
  claim(config: Config, defer: Defer): Promise<Claimed>;
  /** Opens the node's servers, and resolves with the address of its listener. */
  serve(node: NodeService, config: Config, defer: Defer): Promise<string | undefined>;
}

export interface Claimed {
  /** With the user's own key, if none is set. */
  readonly config: Config;
  readonly boot: number;
  /** Begins the id of each claim on a lease. */
  readonly session: string;
  /** That of the last process, if it is proved to have ended. */
  readonly deadSession: string | undefined;
  readonly saved: SavedState;
  readonly stateFile: Pick<StateFile, 'save' | 'flush'> | undefined;
  readonly guard: TokenGuard;
  readonly pulse?: HostPulse;
}
