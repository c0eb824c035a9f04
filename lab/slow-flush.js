import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SOURCE = fileURLToPath(new URL('./slow-flush.c', import.meta.url));

export const SLOW_FLUSH_TOOLS = { cc: 'build-essential' };

/** Gives `work` a command to put before a program's own, which makes each of its flushes `delayMs` longer. */
export async function withSlowFlush(delayMs, work) {
  const dir = mkdtempSync(join(tmpdir(), 'forge-flush-'));
  const program = join(dir, 'slow-flush');
  try {
    // PostgreSQL runs as another user.
    chmodSync(dir, 0o755);
    execFileSync('cc', ['-O2', '-pthread', '-o', program, SOURCE]);
    return await work([program, String(1000 * delayMs)]);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
