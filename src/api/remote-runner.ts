import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim, ClaimOptions } from '../actors/work/claims.js';
import { RunnerActor, type RunnerHost } from '../actors/work/runner-actor.js';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import type { LeaderCall } from '../protocol/quorum/operations.js';
import type { Client } from './client.js';

const REDIAL_MS = 100;

export interface RemoteOptions extends Partial<Pick<RunnerHost, 'renewAt' | 'held' | 'emit'>> {
  /** Awaited before the quorum is told of an end. If it says no, the lease is left to run out. */
  mayRelease?(): Promise<boolean>;
}

/** A runner that calls through a node's control socket. This process holds its leases, so they outlive a restart of the node. */
export async function runnerThrough(node: Client, options: RemoteOptions = {}): Promise<RunnerActor> {
  const send = async ({ type, ...input }: LeaderCall): Promise<unknown> => {
    if (type === 'release' && (await options.mayRelease?.()) === false) return undefined;
    return node.call(type, input as never).catch(expectRestart);
  };
  return new RunnerActor({
    emit: () => undefined,
    ...options,
    limits: await node.call('leaseLimits'),
    // No job starts before the node's first notice.
    self: { type: 'self', id: '', ready: false, tags: {} },
    send: (call, reply) => outcomeOf(() => send(call)).then(reply),
  });
}

/** One bare lease. Only a waiter needs notices. */
export async function claimThrough(
  node: Client,
  name: string,
  options: RemoteOptions & ClaimOptions = {},
): Promise<Claim> {
  const runner = await runnerThrough(node, options);
  const claim = runner.claims.open(name, options);
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  claim.granted.then(stop, stop);
  if (!options.isTry) relayNotices(node, runner, waiting.signal).catch((error) => claim.end(error));
  return claim;
}

/** Passes on the node's notices until `signal` aborts. It rejects only if the node has too many such readers. */
export async function relayNotices(node: Client, runner: RunnerActor, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const notice of node.leaseNotices(signal)) runner.notify(notice);
    } catch (error) {
      if ((error as ForgeError).code === 'LIMIT_EXCEEDED' && !signal.aborted) throw error;
    }
    await sleep(REDIAL_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** A stop ends a claim inside the node. This one outlives the node, which may be back in time. */
function expectRestart(error: ForgeError): never {
  throw error.code === 'STOPPED' ? new ForgeError('NOT_RUNNING', error.message) : error;
}
