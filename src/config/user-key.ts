// With no key set, a node uses its user's own, as Erlang does with its cookie. One user's nodes then find each other
// with no setup, and the other users of the machine, who can all reach loopback, are kept out.
// All of it is synchronous, so that a start never waits on the host's thread pool.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { KEY } from '../protocol/core/schemas.js';
import { shellWord } from '../protocol/core/text.js';
import { makePrivateFolder, unlessThere } from '../storage/private-folder.js';
import { generateKey } from '../wire/keys.js';
import type { Config } from './config.js';

const MAX_FILE_BYTES = 1024;
const ELSEWHERE = 'Set XDG_CONFIG_HOME to a folder that this user can write, or set "keys" or "keyFile".';
const REMAKE = 'so that a new one is made, and restart the nodes that use it.';

/** Only a node that is starting calls this, so nothing else ever makes a key. */
export function withUserKey(config: Config): Config {
  return config.keys.length > 0 ? config : { ...config, keys: [userKey()] };
}

export function userKey(): string {
  try {
    const path = join(configHome(), 'forge-cluster', 'default.key');
    if (!fs.existsSync(path)) create(path);
    return read(path);
  } catch (error) {
    if (error instanceof ForgeError) throw error;
    throw refusal(`it cannot be made or read (${messageOf(error)}). ${ELSEWHERE}`);
  }
}

function configHome(): string {
  // The XDG Base Directory Specification says to ignore a relative path.
  const { XDG_CONFIG_HOME = '' } = process.env;
  if (isAbsolute(XDG_CONFIG_HOME)) return XDG_CONFIG_HOME;
  const home = homedir();
  if (isAbsolute(home) && fs.existsSync(home)) return join(home, '.config');
  throw refusal(`this user has no home folder (${JSON.stringify(home)}) to keep it in. ${ELSEWHERE}`);
}

/** A link appears whole or not at all and, unlike a rename, never replaces the key of a process that came first. */
function create(path: string): void {
  makePrivateFolder(dirname(path));
  const draft = `${path}.${randomUUID()}`;
  try {
    fs.writeFileSync(draft, `${generateKey()}\n`, { flag: 'wx', mode: 0o600, flush: true });
    unlessThere(() => fs.linkSync(draft, path));
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** Through one descriptor, so that the file that is checked is the one that is read. */
function read(path: string): string {
  const descriptor = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const stats = fs.fstatSync(descriptor);
    const text = stats.isFile() && stats.size <= MAX_FILE_BYTES ? fs.readFileSync(descriptor, 'utf8').trim() : '';
    // Windows has neither owners nor modes of this kind.
    const uid = process.geteuid?.();
    if (uid !== undefined && stats.uid !== uid) {
      throw refusal(`${path} belongs to another user (uid ${stats.uid}). ${ELSEWHERE}`);
    }
    if (!KEY.test(text)) throw refusal(`${path} is damaged: it does not hold one key. Delete it, ${REMAKE}`);
    if (uid !== undefined && stats.mode & 0o077) {
      throw refusal(
        `${path} is open to other users. Run "chmod 600 ${shellWord(path)}". If they may have read it, delete it, ${REMAKE}`,
      );
    }
    return text;
  } finally {
    fs.closeSync(descriptor);
  }
}

function refusal(problem: string): ForgeError {
  return new ForgeError('CONFIG_INVALID', `No key is set, so this node needs its user’s default key, but ${problem}`);
}
