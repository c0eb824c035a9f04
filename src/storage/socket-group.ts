import { execFile } from 'node:child_process';
import { chmod, chown, stat } from 'node:fs/promises';
import { promisify } from 'node:util';
import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';
import { controlSocketOf, socketDirOf } from './unix-sockets.js';

const OTHERS_MAY_ENTER = 0o001;

/** Lets a group reach the control socket, and read or list nothing else. The folder that guards it is opened last. */
export async function shareSocket(dataDir: string, group: string | number): Promise<void> {
  const share = async (path: string, mode: number): Promise<void> => {
    // Node cannot look a group up by name.
    if (typeof group === 'number') await chown(path, -1, group);
    else await promisify(execFile)('chgrp', ['--', group, path]);
    await chmod(path, mode);
  };
  try {
    await share(controlSocketOf(dataDir), 0o660);
    if (!((await stat(dataDir)).mode & OTHERS_MAY_ENTER)) await share(dataDir, 0o710);
    await share(socketDirOf(dataDir), 0o710);
  } catch (error) {
    const cause = ((error as { stderr?: string }).stderr || messageOf(error)).trim();
    const message = `"socketGroup": the socket cannot be given to ${quote(String(group))} (${cause}). Name a group that this node's user is in, or give its number.`;
    throw new ForgeError('CONFIG_INVALID', message);
  }
}
