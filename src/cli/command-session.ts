import type { Claim, ClaimOptions } from '../actors/work/claims.js';
import type { WorkFigure } from '../actors/work/jobs.js';
import type { Client } from '../api/client.js';
import { commandFigure } from '../api/polled-leases.js';
import { Connection, type ConnectionOptions } from '../api/session/connection.js';
import { ForgeError, QUORUM_OFF } from '../protocol/core/errors.js';

type Options = Omit<ConnectionOptions, 'kind' | 'figures'>;

/** The session of a `lease run`, which its caller must close. */
export async function commandSession(
  node: Client,
  name: string,
  isHeld: () => boolean,
  options: Options,
): Promise<Connection> {
  const figures = (): WorkFigure[] => [commandFigure(name, isHeld())];
  const connection = await Connection.open(node, { ...options, kind: 'command', figures });
  if (connection.welcome.limits) return connection;
  connection.close();
  throw ForgeError.from(QUORUM_OFF);
}

/** One bare lease, in a session that ends with it. */
export async function claimThrough(node: Client, name: string, options: Options & ClaimOptions = {}): Promise<Claim> {
  let claim: Claim | undefined;
  const connection = await commandSession(node, name, () => Boolean(claim?.remainingMs()), options);
  try {
    claim = connection.runner.claims.open(name, options);
    return claim;
  } finally {
    void Promise.resolve(claim?.closed).then(() => connection.close());
  }
}
