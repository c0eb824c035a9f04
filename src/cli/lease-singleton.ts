import { leaseClock } from '../actors/runtime/clocks.js';
import { within } from '../actors/runtime/platform.js';
import type { OpenJob, Work } from '../actors/work/jobs.js';
import type { Client } from '../api/client.js';
import { printable } from '../protocol/core/text.js';
import { commandSession } from './command-session.js';
import { forwardSignals, RENEW_AT, SupervisedCommand } from './supervised.js';
import { exitCodeOf } from './warden/signals.js';

const STOPPED = { code: 'STOPPED', message: 'forge-cli is ending.' } as const;
const WARDEN_EXIT_MS = 1000;

export interface SingletonOptions {
  readonly ttlMs?: number;
  readonly drainTimeoutMs?: number;
}

/** Keeps a command running on one member, until a signal ends this process. SIGTERM is how the command is asked to yield. */
export async function runSingleton(
  node: Client,
  name: string,
  command: string[],
  options: SingletonOptions,
): Promise<number> {
  const prepare = (): SupervisedCommand => new SupervisedCommand(node.dataDir, name, command);
  let current: SupervisedCommand;
  /** Resolves once `current` has yet to be run. */
  let renewal: Promise<unknown> | undefined;
  let lastRun: SupervisedCommand | undefined;
  /** How this process is to end, once it is. */
  let ending: { exitCode: number } | { error: unknown } | undefined;
  const end = (how: typeof ending): void => {
    ending ??= how;
    void job.stop(STOPPED);
  };

  const work: Work = async ({ token, signal }, run) => {
    await renewal;
    const supervised = current;
    const { warden } = supervised;
    // A signal that ends this process has been forwarded already.
    signal.addEventListener('abort', () => ending || warden.forward('SIGTERM'));
    supervised.claimed(run.claim);
    const failedStart = await Promise.race([warden.ended, warden.ready]);
    if (signal.aborted && !failedStart) return;
    const remainingMs = (): number => Math.max(0, run.validUntilMs - leaseClock.nowMs);
    lastRun = supervised;
    const result = failedStart ?? (await supervised.run({ token, ttlMs: job.state.spec.ttlMs, signal, remainingMs }));
    const isFatal = result.survivors.length > 0 || result.ending.type === 'unstartable';
    try {
      const exitCode = supervised.exitCodeFor(result);
      if (!ending && !signal.aborted) throw new Error(`its command exited with ${exitCode}`);
      if (ending && 'exitCode' in ending) ending = { exitCode };
    } catch (error) {
      if (isFatal) end({ error });
      else throw result.ending.type === 'lost' ? new Error('its lease ended first, so its command was stopped') : error;
    } finally {
      renewal = within(leaseClock, WARDEN_EXIT_MS, warden.close()).then(() => {
        if (!ending) current = prepare();
      });
    }
  };

  const isHeld = (): boolean => job.state.running(leaseClock.nowMs) > 0;
  const connection = await commandSession(node, name, isHeld, {
    renewAt: RENEW_AT,
    mayRelease: async () => lastRun?.mayRelease() ?? true,
    held: () => current.renewed(),
    emit: (event) => event.event === 'warning' && process.stderr.write(`${event.code}: ${printable(event.message)}\n`),
  });
  let job: OpenJob;
  try {
    job = connection.runner.jobs.open({ kind: 'singleton', name, ...options }, work);
  } catch (error) {
    connection.close();
    throw error;
  }
  current = prepare();
  forwardSignals(
    () => current,
    (signal) => end({ exitCode: exitCodeOf(signal) }),
  );
  await job.stopped;
  connection.close();
  // A command that outlasted its time to drain is being killed.
  if (current.hasStarted) await current.warden.ended;
  void current.warden.close();
  if (ending && 'error' in ending) throw ending.error;
  return ending?.exitCode ?? 0;
}
