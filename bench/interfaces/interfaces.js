// The columns. Each gives the times of a feature in a scene, or nothing if it lacks that feature.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { CLI, env } from '../../lab/daemon.js';
import { within } from '../kit/timing.js';
import { LIMIT_MS, sample } from './sample.js';

async function forgeCli({ configFile }, args, finds) {
  const options = {
    env: { ...env, FORGE_CONFIG: configFile },
    maxBuffer: 2 ** 28,
    timeout: LIMIT_MS,
    killSignal: 'SIGKILL',
  };
  await promisify(execFile)(process.execPath, [CLI, ...args], options).catch(({ code, signal, stdout, stderr }) => {
    if (finds && code === 1 && stdout.includes(finds)) return;
    throw new Error(`Ended with ${signal ?? code}: ${(stderr || stdout).slice(0, 300)}`);
  });
}

async function textAt(options, body) {
  const [response] = await once(request({ agent: false, ...options }).end(body), 'response');
  const text = Buffer.concat(await response.toArray()).toString();
  if (response.statusCode !== 200) throw new Error(`Answered ${response.statusCode}: ${text.slice(0, 300)}`);
  return text;
}

const poster =
  ({ dataDir }) =>
  async (name, input = {}) =>
    JSON.parse(
      await textAt(
        { socketPath: controlSocketOf(dataDir), method: 'POST', path: `/v1/${name}` },
        JSON.stringify(input),
      ),
    );

/** The listener keeps a reading for four times as long as it took, but from 0.2 to 2 s. */
const untilStale = (tookMs) => sleep(Math.min(2000, Math.max(200, 4 * tookMs)) + 30);

const inProcess =
  (which) =>
  (scene, { name, call }, runs) =>
    call && within(scene[which].call('time', name, scene.sizes, runs), 'a process', 2 * LIMIT_MS);

export const INTERFACES = {
  Library: inProcess('library'),
  connect: inProcess('client'),
  CLI: (scene, { cli, finds }, runs) => cli && sample(() => forgeCli(scene, cli(), finds), runs),
  'CLI, JSON': (scene, { cli, finds, hasNoJson }, runs) =>
    cli && !hasNoJson && sample(() => forgeCli(scene, [...cli(), '--json'], finds), runs),
  Socket: (scene, { socket }, runs) => socket && sample(() => socket(poster(scene)), runs),
  Listener({ httpAddr }, { page: path }, runs) {
    const [host, port] = httpAddr.split(':');
    return path && sample(() => textAt({ host, port, path }), runs, untilStale);
  },
};
