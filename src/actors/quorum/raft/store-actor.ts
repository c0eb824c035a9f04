import { outcomeOf } from '../../../protocol/core/errors.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { StoreWrite } from '../../../protocol/raft/stored.js';
import guard from '../../runtime/guard.cjs';
import load from '../../runtime/load.cjs';
import type { Actor } from '../../runtime/platform.js';
import { lmdbMissing } from './lmdb.js';

export type StoreCall = { readonly type: 'load' } | { readonly type: 'write'; readonly write: StoreWrite<LogCommand> };

/** Owns a voter's store. A flush blocks this thread alone, so a stalled disk holds up no heartbeat and no renewal. */
export default async function start({ dataDir }: { dataDir: string }): Promise<Actor<StoreCall>> {
  const { RaftStore } = await load<typeof import('./store.js')>('../quorum/raft/store.js').catch((error) => {
    throw lmdbMissing(error);
  });
  const store = new RaftStore(dataDir);
  const serve = (call: StoreCall): unknown =>
    call.type === 'load' ? store.load() : guard.uninterrupted(() => store.write(call.write));
  return { handle: (call, reply) => void outcomeOf(() => serve(call)).then(reply), close: () => store.close() };
}
