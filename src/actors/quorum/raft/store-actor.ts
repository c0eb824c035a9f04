import { type Cases, dispatch } from '../../../protocol/core/operations.js';
import guard from '../../runtime/guard.cjs';
import load from '../../runtime/load.cjs';
import type { Actor } from '../../runtime/platform.js';
import { lmdbMissing } from './lmdb.js';
import type { EncodedWrite } from './store-format.js';

export type StoreCall = { readonly type: 'load' } | { readonly type: 'write'; readonly write: EncodedWrite };

/** Owns a voter's store. A flush blocks this thread alone, so a stalled disk holds up no heartbeat and no renewal. */
export default async function start({ dataDir }: { dataDir: string }): Promise<Actor<StoreCall>> {
  const { RaftStore } = await load<typeof import('./store.js')>('../quorum/raft/store.js').catch((error) => {
    throw lmdbMissing(error);
  });
  const store = new RaftStore(dataDir);
  const handlers: Cases<StoreCall> = {
    load: () => store.load(),
    write: ({ write }) => guard.uninterrupted(() => store.write(write)),
  };
  return { handle: (call, reply) => dispatch(handlers, call, reply), close: () => store.close() };
}
