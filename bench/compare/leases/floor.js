// The least that a lease can cost with our threads, TLS and LMDB: no Raft, no leases, no checks, and no third voter.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { withRemote } from '../../kit/remote.js';
import { startCaller } from './floor-process.js';

const SCRIPT = new URL('./floor-process.js', import.meta.url);

export function withFloor(work) {
  const dir = mkdtempSync(join(tmpdir(), 'forge-bench-'));
  const withVoter = (name, peer, use) =>
    withRemote(SCRIPT, async ({ call }) => use(await call('start', { path: join(dir, name), peer })));
  const withCaller = async (leader) => {
    const caller = await startCaller(leader);
    return work(caller).finally(caller.close);
  };
  return withVoter('follower', undefined, (follower) => withVoter('leader', follower, withCaller)).finally(() =>
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 }),
  );
}
