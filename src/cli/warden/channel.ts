import { uptime } from 'node:os';
import type { Duplex } from 'node:stream';

/** The warden's end of its socket to forge-cli. */
export const CHANNEL_FD = 3;
/** With this share of the ttl left and no renewal, the command is asked to stop; with the second, it is killed. */
export const TERMINATE_AT = 0.2;
export const KILL_AT = 0.05;
/** With this share left the warden is late, and forge-cli does the killing. */
export const OVERDUE_AT = KILL_AT / 2;

export interface Job {
  readonly command: string[];
  readonly env: NodeJS.ProcessEnv;
  readonly ttlMs: number;
  /** Whether the command stays in forge-cli's process group, where the terminal's input and signals go. */
  readonly hasTerminal: boolean;
}

/** How the warden releases the lease, if forge-cli has died. */
export interface Release {
  readonly dataDir: string;
  readonly name: string;
  readonly claim: string;
}

export type Request =
  /** With none, forge-cli sees to the release itself. */
  | { readonly type: 'release'; readonly release?: Release }
  /** On `sharedClockMs`, so that time spent on the way, or stopped, is not added to the lease. */
  | { readonly type: 'expiry'; readonly atMs: number }
  | { readonly type: 'run'; readonly job: Job }
  | { readonly type: 'signal'; readonly signal: NodeJS.Signals };

export type Ending =
  | { readonly type: 'exited'; readonly exitCode: number }
  | { readonly type: 'unstartable'; readonly reason: string }
  | { readonly type: 'lost' }
  /** One of the processes that watch the command died first. */
  | { readonly type: 'unwatched' };

export interface Result {
  readonly ending: Ending;
  /** The descendants that could not be killed. */
  readonly survivors: number[];
}

export type Notice =
  | { readonly type: 'ready'; readonly pid: number }
  | { readonly type: 'started'; readonly pid: number }
  | { readonly type: 'ended'; readonly result: Result };

/** How far behind `sharedClockMs` may be. */
export const CLOCK_GRAIN_MS = 10;

/** The same in every process, and counts suspension, which on Linux the monotonic clock does not. */
export function sharedClockMs(): number {
  return process.platform === 'linux' ? uptime() * 1000 : Number(process.hrtime.bigint()) / 1e6;
}

/** How often to read the clock. One long timer would not count suspension. */
export function tickMs(ttlMs: number): number {
  return Math.min((ttlMs * KILL_AT) / 4, 100);
}

/** Lines of JSON, both ways. Returns the function that sends. */
export function openChannel<In, Out>(socket: Duplex, receive: (message: In) => void): (message: Out) => void {
  let partial = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = (partial + text).split('\n');
    partial = lines.pop() ?? '';
    for (const line of lines) receive(JSON.parse(line));
  });
  // 'close' follows, and both sides act on that.
  socket.on('error', () => undefined);
  return (message) => void socket.write(`${JSON.stringify(message)}\n`);
}
