import { setTimeout as sleep } from 'node:timers/promises';
import { type Claim, Claims, type ClaimsOptions, type LeaseOptions } from '../actors/claims.js';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import type { LeaseCall } from '../protocol/leases/operations.js';
import type { Client } from './client.js';

const REDIAL_MS = 100;

export interface RemoteClaimOptions extends LeaseOptions, Pick<ClaimsOptions, 'renewAt'> {
  /** Awaited before the quorum is told of the end. If it says no, the lease is left to run out. */
  mayRelease?(): Promise<boolean>;
}

/** Claims a lease through a node's control socket. This process holds it, so it outlives a restart of the node. */
export async function claimThrough(node: Client, name: string, options: RemoteClaimOptions = {}): Promise<Claim> {
  const send = async ({ type, ...input }: LeaseCall): Promise<unknown> => {
    if (type === 'release' && (await options.mayRelease?.()) === false) return undefined;
    return node.call(type, input).catch(expectRestart);
  };
  const limits = await node.call('leaseLimits');
  const claims = new Claims(limits, (call, reply) => outcomeOf(() => send(call)).then(reply), options);
  const claim = claims.open(name, options);
  void awaitTurn(node, claims, claim);
  return claim;
}

/** Passes on the node's notices for as long as the claim waits. */
async function awaitTurn(node: Client, claims: Claims, claim: Claim): Promise<void> {
  const waiting = new AbortController();
  const { signal } = waiting;
  const stop = (): void => waiting.abort();
  claim.granted.then(stop, stop);
  while (!signal.aborted) {
    try {
      for await (const notice of node.leaseNotices(signal)) claims.notify(notice);
    } catch (error) {
      if ((error as ForgeError).code === 'LIMIT_EXCEEDED' && !signal.aborted) await claim.end(error);
    }
    await sleep(REDIAL_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** A stop ends a claim inside the node. This one outlives the node, which may be back in time. */
function expectRestart(error: ForgeError): never {
  throw error.code === 'STOPPED' ? new ForgeError('NOT_RUNNING', error.message) : error;
}
