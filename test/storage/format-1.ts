import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { ROOT } from '../support/program.js';

/** Lays out what the released version wrote for one of its three voters. */
export function unpackFormat1(id: string, dataDir: string) {
  const packed = join(dataDir, 'raft.mdb.gz');
  cpSync(join(ROOT, 'test/fixtures/format-1', id), dataDir, { recursive: true });
  writeFileSync(join(dataDir, 'raft.mdb'), gunzipSync(readFileSync(packed)));
  rmSync(packed);
  return dataDir;
}
