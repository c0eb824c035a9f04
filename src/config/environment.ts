import { resolve } from 'node:path';
import { closest, distance } from 'fastest-levenshtein';
import { configError } from '../protocol/core/errors.js';
import { KINDS } from './gen/kinds.js';
import { isGroup, type Key, plainValue, type Values } from './plain.js';

/** `quorum.heartbeatMs` is FORGE_QUORUM_HEARTBEAT_MS. */
export const variableOf = (key: string): string => `FORGE_${key.replace(/\.|(?=[A-Z])/g, '_').toUpperCase()}`;

const KEYS = new Map((Object.keys(KINDS) as Key[]).map((key) => [variableOf(key), key]));
const VARIABLES = [...KEYS.keys(), 'FORGE_CONFIG'];

const GROUP = /^FORGE_(QUORUM|DETECTOR|GOSSIP)/;
/** What Kubernetes sets for each Service, which may well be named `forge-http`, and what scripts commonly set. */
const FOREIGN = /_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)$|^FORGE_(BIN|IP|[GPU]ID|USER)$/;

/** Each gives the same secret as the other, so a variable for one overrides the file's other too. */
const ALTERNATIVES: Record<string, string> = {
  keys: 'keyFile',
  keyFile: 'keys',
  password: 'passwordFile',
  passwordFile: 'password',
};

/** The settings that the environment has, by their keys. An empty variable counts as unset. */
export function readEnvironment(env: NodeJS.ProcessEnv): Map<Key, unknown> {
  const settings = new Map<Key, unknown>();
  for (const [variable, text] of Object.entries(env)) {
    if (!variable.startsWith('FORGE_') || !text?.trim()) continue;
    const key = KEYS.get(variable);
    const meant = !VARIABLES.includes(variable) && nearMissOf(variable, text);
    if (meant) throw configError(variable, `it is not a setting: did you mean ${meant}? Rename it, or unset it.`);
    if (key) settings.set(key, valueIn(key, text));
  }
  return settings;
}

function valueIn(key: Key, text: string): unknown {
  if (key === 'quorum.password') return text.replace(/[\r\n]+$/, '');
  // The file's own paths start from its folder, and these from the working directory.
  return KINDS[key] === 'path' ? resolve(text.trim()) : plainValue(key, text.trim());
}

/** Other programs have FORGE_ variables too, so only a name that is very like one of ours counts. */
function nearMissOf(variable: string, text: string): string | undefined {
  if (FOREIGN.test(variable) || (/^(tcp|udp|sctp):\/\//.test(text) && variable.endsWith('_PORT'))) return undefined;
  const inGroup = VARIABLES.filter((known) => GROUP.test(variable) && known.startsWith(`${variable}_`));
  if (inGroup.length > 0) return inGroup.slice(0, 3).join(' or ');
  const guess = closest(variable, VARIABLES);
  const isClose = distance(variable, guess) <= (variable.length > 12 ? 2 : 1) || GROUP.test(variable);
  return VARIABLES.find((known) => lettersOf(known) === lettersOf(variable)) ?? (isClose ? guess : undefined);
}

/** The same for a name that lacks its group or its unit, has a word too many, or has two letters swapped. */
function lettersOf(variable: string): string {
  const stem = variable
    .toUpperCase()
    .replace(GROUP, '')
    .replace(/^FORGE|_(MS|URL|ADDR|ADDRESS|PORT|NAME)$|_/g, '');
  return [...stem].sort().join('');
}

function groupIn(outer: unknown, name: string): unknown {
  if (!isGroup(outer)) return undefined;
  if (outer[name] === undefined) outer[name] = {};
  return outer[name];
}

/** Lays the environment's settings over a file's. */
export function overlaid(written: Values, settings: ReadonlyMap<Key, unknown>): Values {
  const values = structuredClone(written);
  for (const [key, value] of settings) {
    const path = key.split('.');
    const name = path.pop() as string;
    const group = path.reduce<unknown>(groupIn, values);
    // Otherwise the file is at fault, which the schema will say.
    if (!isGroup(group)) continue;
    const other = ALTERNATIVES[name];
    if (other && !settings.has([...path, other].join('.') as Key)) delete group[other];
    group[name] = value;
  }
  return values;
}
