import type { About, Caller } from '../api/operations.js';
import type { Subscriber } from '../api/service.js';
import type { ForgeError } from '../protocol/core/errors.js';
import type { Picker } from '../protocol/membership/view/pick.js';
import type { WorkHost } from './work-host.js';

/** What is behind a `ForgeNode`: a node in this process, or a connection to a daemon. */
export interface Backing {
  readonly call: Caller;
  readonly work: WorkHost;
  readonly picker: Picker;
  readonly httpAddr: string | undefined;
  /** Its warnings are written to a log. */
  readonly isLogging: boolean;
  readonly stopReason: ForgeError | undefined;
  about(): About;
  /** Throws once the view can no longer be read. */
  requireView(): void;
  subscribe(subscriber: Subscriber): () => void;
  logWarning?(warning: object): void;
  stop(): Promise<void>;
}
