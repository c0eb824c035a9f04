import { isDeepStrictEqual } from 'node:util';
import { ForgeError } from '../protocol/core/errors.js';
import type { Config } from './config.js';

export interface Reloaded {
  readonly changed: readonly string[];
  /** Settings that differ too, but take effect only at a restart. */
  readonly needRestart: readonly string[];
}

/** What a running node takes over from settings that it has read again. */
export function planReload(before: Config, read: Config): Reloaded & { readonly config: Config } {
  const { keys, tags, seeds, logLevel } = read;
  const reloadable = { keys, tags, seeds, logLevel };
  // The node may be bound beyond loopback, whatever `bind` now says, and the user's default key is not for that.
  if (keys.length === 0 && before.keys.length > 0) {
    throw new ForgeError(
      'CONFIG_INVALID',
      'A reload cannot remove the last key. Put it back, or restart the cluster without it. Nothing was changed.',
    );
  }
  const differing = differingSettings(before, read);
  return {
    config: { ...before, ...reloadable },
    changed: differing.filter((key) => key in reloadable),
    needRestart: differing.filter((key) => !(key in reloadable)),
  };
}

/** By the names that they have in node.json. */
function differingSettings(a: Config, b: Config): string[] {
  const flat = ({ membership, ...rest }: Config): Record<string, unknown> => ({ ...rest, ...membership });
  return Object.keys(flat(b)).filter((key) => !isDeepStrictEqual(flat(a)[key], flat(b)[key]));
}
