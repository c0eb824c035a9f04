// `npm start`: five real daemons on loopback, and the first one's live member table.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { paint, print, reportFailure } from '../dist/cli/output.js';
import { withNode } from '../dist/cli/program.js';
import { watchMembers } from '../dist/cli/watch.js';

const daemons = new Map();
// One FORGE_ID or FORGE_BIND would apply to all five.
for (const name of Object.keys(process.env)) if (name.startsWith('FORGE_')) delete process.env[name];

/** Resolves with the daemon's address. One that cannot start says why on standard error. */
function start(name, config) {
  const daemon = spawn(process.execPath, ['dist/main.js', '--config', config], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  daemons.set(name, daemon);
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
    ['node dist/cli.js node cordon n2 --reason "new disks"', 'take n2 out for maintenance'],
    ['node dist/cli.js events', 'follow every change'],
    ['node dist/cli.js repl', 'look inside n1'],
    [`kill -STOP ${daemons.get('n3').pid}`, 'freeze n3: SUSPECT, then DEAD'],
    [`kill -CONT ${daemons.get('n3').pid}`, 'wake it: it clears its name'],
    [`kill -9 ${daemons.get('n4').pid}`, 'crash n4: DEAD at once'],
    ['node dist/main.js --config .forge/demo/n4.json', 'bring n4 back'],
  ];
  const lines = tries.map(([command, effect]) => `  ${command.padEnd(54)}${paint('dim', `# ${effect}`)}`);
  return `In another terminal, in this folder:\n${lines.join('\n')}\n\nCtrl-C ends the cluster.`;
}

let isEnding = false;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => {
    isEnding = true;
    return end(0);
  });
}

const seed = await start('n1', 'node.json');
mkdirSync('.forge/demo', { recursive: true });
await Promise.all(
  ['n2', 'n3', 'n4', 'n5'].map((id, index) => {
    const config = { id, bind: '127.0.0.1:0', seeds: [seed], tags: { zone: 'bcab'[index] }, dataDir: id };
    writeFileSync(`.forge/demo/${id}.json`, `${JSON.stringify(config, null, 2)}\n`);
    return start(id, `.forge/demo/${id}.json`);
  }),
);

if (!process.stdout.isTTY) print(`${hints()}\n`);
const list = async (node) => ({
  members: await node.call('members'),
  hint: process.stdout.isTTY ? hints() : undefined,
});
await withNode({ config: 'node.json' }, (node) => watchMembers(() => list(node))).catch((error) => {
  if (!isEnding) reportFailure(error);
  return end(isEnding ? 0 : 1);
});
