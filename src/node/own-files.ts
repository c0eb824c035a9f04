import { existsSync } from 'node:fs';
import { ForgeError } from '../protocol/core/errors.js';

/** Threads and some libraries are loaded by their paths, which a bundler does not follow. */
export function requireOwnFiles(): void {
  // In a CommonJS bundle there may be no URL at all.
  const here = import.meta.url;
  if (here?.startsWith('file:') && existsSync(new URL('../actors/runtime/entry.cjs', here))) return;
  throw new ForgeError(
    'NOT_SUPPORTED',
    'forge-cluster has been bundled, and cannot find its own files. Mark "forge-cluster" as external in the bundler, and install it where the bundle runs.',
  );
}
