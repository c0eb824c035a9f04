import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import type { Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { expectFailure, isRunning, type Program, ROOT } from '../support/program.js';
import { hasStatus, leasesOf } from '../support/quorum.js';
import { sharedSandbox } from '../support/sandbox.js';

const CLI = join(ROOT, 'dist/cli.js');
const sandbox = sharedSandbox();
let daemon: Daemon;

async function soleVoter() {
  const voter = await sandbox.daemon({ id: 'n1', cluster: randomUUID(), quorum: { voters: ['n1'] } }).start();
  await hasStatus(voter, { quorate: true });
  return voter;
}

function send(pid: number, signal: NodeJS.Signals) {
  try {
    process.kill(pid, signal);
  } catch {
    // Another of the test's signals has ended it already.
  }
}

const ps = (field: string, pid: number) => Number(execFileSync('ps', [`-o${field}=`, '-p', String(pid)]));
const quoted = (word: string) => `'${word.replaceAll("'", `'"'"'`)}'`;
const isHeld = async (name: string) => (await leasesOf(daemon)).some((lease) => lease.name === name);

/** Runs a shell's line on a real terminal, whose keyboard is the returned program's input. */
function underScript(line: string) {
  const source = `const args = ['-qec', process.env.LINE, '/dev/null'];
        process.exitCode = child_process.spawnSync('script', args, { stdio: 'inherit', timeout: 60_000 }).status;`;
  return sandbox.run(['--eval', source], { cwd: daemon.dir, env: { LINE: line, SHELL: '/bin/sh' } });
}

/** Ways for a descendant to get away. Each runs `$0`, which prints its pid and then waits, deaf to SIGTERM. */
const ESCAPES = {
  'the same group': 'sh -c "$0"',
  'another group': 'timeout 60 sh -c "$0"',
  'another session': 'setsid sh -c "$0"',
  'a double fork': '(setsid sh -c "$0" &)',
  'a cleared environment': '(env -i setsid sh -c "$0" &)',
};

async function runEscapes({ node = daemon, cli = CLI, ttl = '3s', escapes = Object.values(ESCAPES) } = {}) {
  const name = randomUUID();
  const leaf = `trap '' TERM; echo $$; exec sleep 60 >/dev/null 2>&1`;
  const script = `echo $$; exec 2>&-; ${escapes.map((each) => `${each} >&3 &`).join(' ')} read -r _`;
  const args = ['lease', 'run', name, '--ttl', ttl, '--', 'sh', '-c', `exec 3>&1; ${script}`, `exec 3>&-; ${leaf}`];
  const run = sandbox.run([cli, ...args], { cwd: node.dir });
  await eventually(() => expect(run.jsonLines).toHaveLength(escapes.length + 1));
  const pids: number[] = run.jsonLines;
  const warden = ps('ppid', pids[0]);
  const watchers = { cli: run.child.pid as number, warden, guard: ps('ppid', warden) };
  /** Those that are still running when a rival's command starts. */
  const metByRival = async () => {
    const probe = `ps -o stat=,pid= -p ${pids} | grep -v '^ *Z'; true`;
    const exit = await node.cli('lease', 'run', name, '--', 'sh', '-c', probe);
    expect(exit).toMatchObject({ code: 0, stderr: '' });
    return exit.stdout;
  };
  /** Sends every signal before any of the processes can react to the first. */
  const strike = (signals: Partial<Record<keyof typeof watchers, NodeJS.Signals>>) => {
    const targets = Object.entries(signals).map(([who, signal]) => [watchers[who], signal] as const);
    expect(targets.map(([pid]) => pid)).not.toContain(process.pid);
    for (const [pid] of targets) send(pid, 'SIGSTOP');
    for (const [pid, signal] of targets) send(pid, signal);
  };
  return { name, run, pids, metByRival, strike };
}

describe.runIf(process.platform === 'linux')('lease run', () => {
  beforeAll(async () => {
    daemon = await soleVoter();
  });

  describe.concurrent('leaves no descendant, in any group or session,', () => {
    test('when the command ends', async () => {
      const { name, run, pids } = await runEscapes({ ttl: '1m' });
      run.child.stdin.write('\n');
      await eventually(async () => expect(await isHeld(name)).toBe(false));
      expect(pids.filter(isRunning)).toEqual([]);
      expect(await run.exited).toMatchObject({ code: 0, stderr: '' });
    });

    test('when it says that the lease was lost with the daemon', async () => {
      const node = await soleVoter();
      const { run, pids } = await runEscapes({ node });
      await node.process.end('SIGKILL');
      await eventually(() => expect(run.stderr).toContain('LEASE_LOST'));
      expect(pids.filter(isRunning)).toEqual([]);
      expectFailure(await run.exited, 1, 'LEASE_LOST');
    });

    test.for([
      { cli: 'SIGKILL' },
      { cli: 'SIGSTOP' },
      { cli: 'SIGKILL', warden: 'SIGKILL' },
      { cli: 'SIGKILL', guard: 'SIGKILL' },
      { cli: 'SIGSTOP', warden: 'SIGKILL' },
      { cli: 'SIGKILL', guard: 'SIGSTOP', warden: 'SIGKILL' },
      { cli: 'SIGKILL', guard: 'SIGKILL', warden: 'SIGSTOP' },
      { cli: 'SIGSTOP', guard: 'SIGSTOP', warden: 'SIGSTOP' },
      { cli: 'SIGSTOP', guard: 'SIGSTOP', warden: 'SIGKILL' },
      { cli: 'SIGSTOP', guard: 'SIGKILL', warden: 'SIGKILL' },
    ] as const)('for a rival to meet, after %j', async (signals) => {
      const { run, metByRival, strike } = await runEscapes();
      strike(signals);
      expect(await metByRival()).toBe('');
      expect((await run.exited).code).toBe(signals.cli === 'SIGKILL' ? 'SIGKILL' : 1);
    });

    test.for([{ warden: 'SIGKILL' }, { guard: 'SIGKILL' }, { guard: 'SIGKILL', warden: 'SIGKILL' }] as const)(
      'and says why it gave up the lease, after %j',
      async (signals) => {
        const { run, metByRival, strike } = await runEscapes({ ttl: '1m' });
        strike(signals);
        expect(await metByRival()).toBe('');
        expectFailure(await run.exited, 1, 'COMMAND_FAILED', 'lease-warden');
      },
    );

    test('when it is killed by the first thing that the command does', async () => {
      const script = 'read -r cli; setsid sleep 60 >&- 2>&- & echo $!; kill -s KILL "$cli"; wait';
      const run = daemon.spawnCli('lease', 'run', 'early', '--', 'sh', '-c', script);
      run.child.stdin.write(`${run.child.pid}\n`);
      await run.exited;
      expect(run.jsonLines).toHaveLength(1);
      expect(run.jsonLines.filter(isRunning)).toEqual([]);
    });

    test('when one keeps moving to a new pid and session', async () => {
      const hop = 'echo $1 >>hops; [ $1 -lt 5000 ] && setsid sh -c "$0" "$0" $(($1 + 1)) &';
      const script = 'sh -c "$0" "$0" 0; until grep -q 20 hops; do :; done';
      // Each hop holds the output open, so this waits for the last.
      expect(await daemon.cli('lease', 'run', 'hop', '--', 'sh', '-c', script, hop)).toMatchObject({ code: 0 });
      expect(readFileSync(join(daemon.dir, 'hops'), 'utf8')).not.toContain('5000');
    });
  });

  describe.concurrent('its warden and guard', () => {
    test('take the command’s group with them when they and forge-cli are all killed', async () => {
      const { metByRival, strike } = await runEscapes({ escapes: [ESCAPES['the same group']] });
      strike({ cli: 'SIGKILL', guard: 'SIGKILL', warden: 'SIGKILL' });
      expect(await metByRival()).toBe('');
    });

    test('cost the command nothing when they are stopped, or sent its signals', async () => {
      const { run, strike } = await runEscapes({ ttl: '1m' });
      for (const signal of ['SIGUSR1', 'SIGTERM', 'SIGSTOP'] as const) strike({ guard: signal, warden: signal });
      run.child.stdin.write('\n');
      expect(await run.exited).toMatchObject({ code: 0, stderr: '' });
    });

    test.runIf(process.getuid?.() === 0)('name what cannot be killed, and the lease is not released', async () => {
      const script = `setpriv --reuid 65534 sh -c 'trap "" HUP; echo $$; exec sleep 60 >&- 2>&-' & read -r _`;
      const args = [process.execPath, CLI, 'lease', 'run', 'immortal', '--ttl', '1m', '--', 'sh', '-c', script];
      // Without CAP_KILL, root cannot signal another user's process.
      const run = underScript(`setpriv --bounding-set -kill ${args.map(quoted).join(' ')}`);
      await run.printed(/\d+\s/);
      const pid = Number.parseInt(run.stdout, 10);
      run.child.stdin.write('\n');
      const exit = await run.exited;
      send(pid, 'SIGKILL');
      expect(exit).toMatchObject({ code: 1, stdout: expect.stringMatching(`COMMAND_FAILED: .*pid ${pid}`) });
      expect(await isHeld('immortal')).toBe(true);
    });

    test('collect orphans while the command runs', async () => {
      const script = 'orphan=$(true & echo $!); while [ -e /proc/$orphan ]; do sleep 0.01; done; exit 9';
      expect(await daemon.cli('lease', 'run', 'orphan', '--', 'sh', '-c', script)).toMatchObject({ code: 9 });
    });

    test('leave Node’s settings to the command', async () => {
      const env = { NODE_OPTIONS: `--require ${sandbox.write('agent.cjs', 'console.log("agent")')}`, 'a.b': 'kept' };
      const args = ['lease', 'run', 'env', '--', 'printenv', ...Object.keys(env)];
      expect((await sandbox.cli(args, { cwd: daemon.dir, env })).stdout).toBe(`agent\n${env.NODE_OPTIONS}\nkept\n`);
    });
  });

  describe.concurrent('without koffi', () => {
    const cli = join(sandbox.dir, 'bare/dist/cli.js');
    const escapes = Object.values(ESCAPES).filter((each) => each !== ESCAPES['a cleared environment']);

    beforeAll(() => {
      mkdirSync(join(sandbox.dir, 'bare/node_modules'), { recursive: true });
      for (const path of ['dist', 'package.json'])
        cpSync(join(ROOT, path), join(sandbox.dir, 'bare', path), { recursive: true });
      for (const name of readdirSync(join(ROOT, 'node_modules')).filter((each) => each !== 'koffi'))
        symlinkSync(join(ROOT, 'node_modules', name), join(sandbox.dir, 'bare/node_modules', name));
    });

    test.for([{ cli: 'SIGKILL' }, { cli: 'SIGSTOP' }, { warden: 'SIGKILL' }] as const)(
      'ends every descendant that it can trace, after %j',
      async (signals) => {
        const { metByRival, strike } = await runEscapes({ cli, escapes });
        strike(signals);
        expect(await metByRival()).toBe('');
      },
    );

    test('ends the command’s group when every Node process is killed', async () => {
      const { metByRival, strike } = await runEscapes({ cli, escapes: [ESCAPES['the same group']] });
      strike({ cli: 'SIGKILL', warden: 'SIGKILL' });
      expect(await metByRival()).toBe('');
    });
  });

  describe.concurrent('gives the command', () => {
    /** Prints forge-cli's pid, and then each signal that it gets. */
    const LISTENER = `for (const name of ['INT', 'TERM', 'USR1', 'USR2', 'WINCH', 'ALRM'])
        process.on('SIG' + name, () => console.log('got ' + name));
      process.on('SIGHUP', () => process.exit(5));
      console.log('cli ' + process.env.CLI_PID + '.');
      setTimeout(() => {}, 60_000);`;
    const listener = `'${process.execPath}' '${sandbox.write('listener.cjs', LISTENER)}'`;
    const signalsSeen = (run: Program) => [...run.stdout.matchAll(/got (\w+)/g)].map(([, name]) => name);

    function onTerminal(command: string) {
      return underScript(
        `export CLI_PID=$$; exec '${process.execPath}' '${CLI}' lease run ${randomUUID()} -- ${command}`,
      );
    }

    async function cliPidOf(run: Program) {
      await run.printed(/cli \d+\./);
      return Number(/cli (\d+)/.exec(run.stdout)?.[1]);
    }

    test('its signals, and spares its children those that are not meant for them', async () => {
      const script = `sleep 60 & echo "[$!]"; exec ${listener}`;
      const run = daemon.spawnCli('lease', 'run', 'signals', '--ttl', '1m', '--', 'sh', '-c', script);
      await run.printed('cli');
      for (const name of ['USR1', 'USR2', 'WINCH', 'ALRM'] as const) {
        run.signal(`SIG${name}`);
        await run.printed(`got ${name}`);
      }
      expect(JSON.parse(run.stdout.split('\n')[0]).filter(isRunning)).toHaveLength(1);
      expect(await run.end('SIGHUP')).toMatchObject({ code: 5, stderr: '' });
    });

    test('its terminal, to read as input and as /dev/tty, and ignores Ctrl-Z', async () => {
      const run = onTerminal(`sh -c 'echo ready; read a; read b </dev/tty; echo "$a+$b" >/dev/tty'`);
      await run.printed('ready');
      run.child.stdin.write('\x1a');
      await run.printed('^Z');
      run.child.stdin.write('one\ntwo\n');
      expect(await run.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('one+two') });
    });

    test('each signal once on a terminal, whether it is typed, or sent to forge-cli or to its group', async () => {
      const run = onTerminal(listener);
      const cli = await cliPidOf(run);
      const steps = [
        () => run.child.stdin.write('\x03'),
        () => send(cli, 'SIGUSR2'),
        () => send(-cli, 'SIGTERM'),
        () => send(-cli, 'SIGUSR1'),
        () => send(cli, 'SIGALRM'),
        () => send(cli, 'SIGINT'),
      ];
      for (const [index, step] of steps.entries()) {
        step();
        await eventually(() => expect(signalsSeen(run).length).toBeGreaterThan(index));
      }
      send(cli, 'SIGHUP');
      expect((await run.exited).code).toBe(5);
      expect(signalsSeen(run)).toEqual(['INT', 'USR2', 'TERM', 'USR1', 'ALRM', 'INT']);
    });

    test('Ctrl-C after it has left the terminal’s process group', async () => {
      const run = onTerminal(`timeout 60 sh -c 'echo ready; sleep 60'`);
      await run.printed('ready');
      run.child.stdin.write('\x03');
      expect((await run.exited).code).toBe(130);
    });

    test.for(['SIGKILL', 'SIGSTOP'] as const)(
      'no time past the lease when its terminal’s group gets %s',
      async (signal) => {
        const name = randomUUID();
        const job = `sh -c '(setsid sleep 60 & echo "job $! group $(ps -o pgid= -p $$)."); sleep 60'`;
        const line = `set -m; '${process.execPath}' '${CLI}' lease run ${name} --ttl 3s -- ${job}; read -r _`;
        const run = underScript(line);
        await run.printed(/job \d+ group +\d+\./);
        const [pid, group] = (/job (\d+) group +(\d+)/.exec(run.stdout) ?? []).slice(1).map(Number);
        send(-group, signal);
        const rival = await daemon.cli('lease', 'run', name, '--', 'ps', '-o', 'stat=', '-p', String(pid));
        expect(rival).toMatchObject({ stdout: expect.stringMatching(/^(Z|$)/), stderr: '' });
        send(-group, 'SIGKILL');
        run.child.stdin.write('\n');
        await run.exited;
      },
    );
  });
});
