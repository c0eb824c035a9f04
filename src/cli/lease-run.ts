import type { Claim } from '../actors/work/claims.js';
import type { Client } from '../api/client.js';
import type { ForgeError } from '../protocol/core/errors.js';
import { claimThrough } from './command-session.js';
import { forwardSignals, RENEW_AT, SupervisedCommand } from './supervised.js';
import { exitCodeOf } from './warden/signals.js';

export interface RunOptions {
  readonly ttlMs?: number;
  /** Zero asks once. Without it, the wait has no end. */
  readonly waitMs?: number;
  readonly cooldownMs?: number;
}

/** Returns the exit code to pass on. This process holds the lease, so the lease ends with it, whatever the node does. */
export async function runUnderLease(
  node: Client,
  name: string,
  command: string[],
  options: RunOptions,
): Promise<number> {
  const { ttlMs, cooldownMs, waitMs = cooldownMs === undefined ? undefined : 0 } = options;
  let supervised: SupervisedCommand | undefined;
  const claim = await claimThrough(node, name, {
    ttlMs,
    waitMs,
    renewAt: RENEW_AT,
    mayRelease: async () => supervised?.mayRelease() ?? true,
    held: () => supervised?.renewed(),
  });
  let hasWastedCooldown = false;
  try {
    const started = new SupervisedCommand(node.dataDir, name, command);
    const { warden } = started;
    supervised = started;
    started.claimed(claim.id);
    forwardSignals(
      () => started,
      (signal) => started.hasStarted || claim.end(signal),
    );

    const prepared = Promise.all([claim.granted, Promise.race([warden.ready, claim.closed])]);
    const failedStart = await Promise.race([warden.ended, prepared.then(() => undefined)]);
    claim.signal.throwIfAborted();
    if (failedStart) return started.exitCodeFor(failedStart);
    if (cooldownMs !== undefined && !(await hasCooledDown(node, claim, cooldownMs))) return 0;
    const { token, signal } = claim;
    const result = await started.run({ token, ttlMs: claim.ttlMs, signal, remainingMs: () => claim.remainingMs() });
    hasWastedCooldown = cooldownMs !== undefined && result.ending.type === 'unstartable';
    return started.exitCodeFor(result);
  } catch (error) {
    if (typeof error === 'string') return exitCodeOf(error as NodeJS.Signals);
    if (cooldownMs !== undefined && (error as ForgeError).code === 'LEASE_HELD') return 0;
    throw error;
  } finally {
    void supervised?.warden.close();
    await claim.release();
    // No run began, and the last that did is older than the cooldown.
    if (hasWastedCooldown) await node.call('dropSchedule', { name }).catch(() => undefined);
  }
}

/** If it has, the cooldown begins again. */
async function hasCooledDown(node: Client, claim: Claim, cooldownMs: number): Promise<boolean> {
  const { token } = await node.call('claimRun', { name: claim.name, token: claim.token, cooldownMs });
  claim.signal.throwIfAborted();
  return token > 0;
}
