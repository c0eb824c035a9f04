// `npm start`: five real nodes on loopback, with the first one's live table of members and of who runs what.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { paint, print, reportFailure } from '../dist/cli/output.js';
import { withNode } from '../dist/cli/program.js';
import { watchMembers } from '../dist/cli/watch.js';
import { controlSocketOf } from '../dist/storage/unix-sockets.js';

const IDS = ['n1', 'n2', 'n3', 'n4', 'n5'];
const daemons = new Map();
// One FORGE_ID or FORGE_BIND would apply to all five.
for (const name of Object.keys(process.env)) if (name.startsWith('FORGE_')) delete process.env[name];

/** Resolves with the node's address. One that cannot start says why on standard error. */
function start(id, settings) {
  const config = { id, ...settings, dataDir: resolve('.forge/demo', id), logLevel: 'info', quorum: { voters: IDS } };
  writeFileSync(`.forge/demo/${id}.json`, `${JSON.stringify(config, null, 2)}\n`);
  const daemon = spawn(process.execPath, ['scripts/demo-node.js', `.forge/demo/${id}.json`], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  daemons.set(id, daemon);
  return new Promise((resolve) => {
    createInterface({ input: daemon.stdout }).once('line', (line) => resolve(JSON.parse(line).addr));
    daemon.once('exit', () => resolve(undefined));
  }).then((addr) => addr ?? end(1));
}

async function end(exitCode) {
  const running = [...daemons.values()].filter((daemon) => daemon.exitCode === null && !daemon.signalCode);
  for (const daemon of running) for (const signal of ['SIGCONT', 'SIGTERM']) daemon.kill(signal);
  await Promise.all(running.map((daemon) => once(daemon, 'exit')));
  process.exit(exitCode);
}

function hints() {
  const tries = [
    ['node dist/cli.js node cordon n2 --wait', 'drain n2: its work moves at once'],
    ['node dist/cli.js node uncordon n2', 'it gets its share back'],
    [`kill -STOP ${daemons.get('n3').pid}`, 'freeze n3: its work moves after the ttl'],
    [`kill -CONT ${daemons.get('n3').pid}`, 'wake it: it clears its name'],
    [`kill -9 ${daemons.get('n4').pid}`, 'crash n4: DEAD at once, moved after the ttl'],
    ['node scripts/demo-node.js .forge/demo/n4.json', 'bring n4 back'],
    ['node dist/cli.js lease show billing', 'or: shards ls, events, repl'],
  ];
  const lines = tries.map(([command, effect]) => `  ${command.padEnd(47)}${paint('dim', `# ${effect}`)}`);
  return `In another terminal, in this folder:\n${lines.join('\n')}\n\nCtrl-C ends the cluster.`;
}

async function workText(node) {
  if (!(await node.call('status')).quorate) return 'No quorum, so nothing new can start.';
  const [{ held }, [rooms]] = await Promise.all([node.call('lease', { name: 'billing' }), node.call('groups')]);
  const owners = (rooms?.owners ?? []).map(({ id, shards }) => `${id} has ${shards.length}`).sort();
  const unowned = rooms?.unowned.length ? [paint('red', `${rooms.unowned.length} have no owner`)] : [];
  return `Singleton "billing"  ${held ? `runs on ${held.holder}, with token ${held.token}` : 'runs nowhere'}
Shards of "rooms"    ${[...owners, ...unowned].join(', ') || 'none yet'}`;
}

let isEnding = false;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => {
    isEnding = true;
    return end(0);
  });
}

mkdirSync('.forge/demo', { recursive: true });
const seed = await start('n1', { bind: '127.0.0.1:7946', tags: { zone: 'a' } });
await Promise.all(
  IDS.slice(1).map((id, index) => start(id, { bind: '127.0.0.1:0', seeds: [seed], tags: { zone: 'bcab'[index] } })),
);
// So that forge-cli finds n1 by node.json, while the demo's votes and tokens stay out of that node's own directory.
await withNode({ config: 'node.json' }, async ({ dataDir }) => {
  const link = controlSocketOf(dataDir);
  mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
  rmSync(link, { force: true });
  symlinkSync(controlSocketOf(resolve('.forge/demo/n1')), link);
});

if (!process.stdout.isTTY) print(`${hints()}\n`);
const list = async (node) => ({
  members: await node.call('members'),
  hint: [await workText(node).catch(({ message }) => message), ...(process.stdout.isTTY ? [hints()] : [])].join('\n\n'),
});
await withNode({ config: 'node.json' }, (node) => watchMembers(() => list(node))).catch((error) => {
  if (!isEnding) reportFailure(error);
  return end(isEnding ? 0 : 1);
});
