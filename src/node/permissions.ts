import { join } from 'node:path';
import { hostFlags } from '../actors/runtime/thread-options.js';
import type { Config } from '../config/config.js';
import { ForgeError } from '../protocol/core/errors.js';

/** Under Node's permission model, names all the missing flags at once, before anything fails for want of one. */
export function requirePermissions({ dataDir, quorum }: Config): void {
  const flags = hostFlags();
  if (!process.permission || flags.includes('--permission-audit')) return;
  if (!flags.some((flag) => /^--(experimental-)?permission/.test(flag))) {
    throw new ForgeError(
      'NOT_SUPPORTED',
      'This node’s threads would be outside Node’s permission model. Give --permission and its flags on the command line or in NODE_OPTIONS.',
    );
  }
  const needed = ['--allow-worker'];
  if (process.allowedNodeEnvironmentFlags.has('--allow-net')) needed.push('--allow-net');
  // LMDB is an addon, and its file is checked in a child process.
  if (dataDir && quorum?.backEnd === 'raft') needed.push('--allow-addons', '--allow-child-process');
  const missing = needed.filter((flag) => !flags.includes(flag));
  for (const access of ['read', 'write']) {
    if (dataDir && !process.permission.has(`fs.${access}`, join(dataDir, 'state.json')))
      missing.push(`--allow-fs-${access}=${join(dataDir, '*')}`);
  }
  if (missing.length === 0) return;
  throw new ForgeError(
    'NOT_SUPPORTED',
    `Node’s permission model denies what this node needs. Start Node with ${missing.join(' ')}.`,
  );
}
