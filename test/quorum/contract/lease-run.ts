import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { Daemon } from '../../support/daemon.js';
import { eventually } from '../../support/eventually.js';
import { expectFailure, isRunning } from '../../support/program.js';
import { LONG, leasesOf } from '../../support/quorum.js';
import type { Stage } from './stage.js';

/** Runs a shell script under a lease, beside a child that ignores SIGTERM. Resolves once both are running. */
export async function runFamily(daemon: Daemon, name: string, ttl: string, onTerm = 'exit 7') {
  const script = `trap '' TERM; sleep 100 & trap '${onTerm}' TERM; echo "[$$, $!]"; wait; wait`;
  const run = daemon.spawnCli('lease', 'run', name, '--ttl', ttl, '--', 'sh', '-c', script);
  await run.printed(']\n');
  const pids: number[] = run.jsonLines[0];
  return { run, survivors: () => pids.filter(isRunning) };
}

/** Resolves once `lease run` is waiting for its lease. It prints nothing then, but it has just begun to catch Ctrl-Z. */
async function waitingRun({ sandbox, dir }: Daemon, ...args: string[]) {
  const mark = randomUUID();
  const preload = `import { writeFileSync } from 'node:fs';
    process.on('newListener', (name) => name === 'SIGTSTP' && writeFileSync('${mark}', ''));`;
  const nodeFlags = ['--import', `data:text/javascript,${preload}`];
  const run = sandbox.spawnCli(['lease', 'run', ...args], { cwd: dir, nodeFlags });
  await eventually(() => expect(existsSync(join(dir, mark))).toBe(true));
  return run;
}

export function leaseRunTests(stage: Stage) {
  const isHeld = async (name: string) => (await leasesOf(stage.a)).some((lease) => lease.name === name);

  describe.concurrent('on a name of its own', () => {
    test('waits its turn, hands over the token, input and arguments, and passes on the exit code', async () => {
      const first = await stage.a.acquireLease('turn', LONG);
      const script = 'read -r line; echo "$FORGE_FENCING_TOKEN|$FORGE_LEASE|$line|$*"; exit 42';
      const run = await waitingRun(stage.daemon, 'turn', '--', 'sh', '-c', script, 'sh', '--ttl', '$HOME; x');
      run.child.stdin.write('typed\n');
      expect(await stage.daemon.json('lease', 'ls')).toContainEqual(expect.objectContaining({ token: first.token }));
      expect(run.stdout).toBe('');
      await first.release();

      const { code, stdout, stderr } = await run.exited;
      const [token, ...rest] = stdout.trim().split('|');
      expect({ code, stderr, rest }).toEqual({ code: 42, stderr: '', rest: ['turn', 'typed', '--ttl $HOME; x'] });
      expect(Number(token)).toBeGreaterThan(first.token);
      expect(await isHeld('turn')).toBe(false);
    });

    test('passes a signal on, then ends what the command left behind and releases the lease', async () => {
      const { run, survivors } = await runFamily(stage.daemon, 'signalled', '1m');
      expect(survivors()).toHaveLength(2);
      // If Ctrl-Z stopped it, it would never see the next signal.
      run.signal('SIGTSTP');
      expect(await run.end('SIGTERM')).toMatchObject({ code: 7, stderr: '' });
      expect(survivors()).toEqual([]);
      expect(await isHeld('signalled')).toBe(false);
    });

    test('reports a command that a signal ended as a shell does', async () => {
      const exit = await stage.daemon.cli('lease', 'run', 'shot', '--', 'sh', '-c', 'kill -KILL $$');
      expect(exit).toMatchObject({ code: 137, stderr: '' });
    });

    test('takes the command with it when it is killed outright, and then frees the lease', async () => {
      const { run, survivors } = await runFamily(stage.daemon, 'killed', '1m');
      expect(await isHeld('killed')).toBe(true);
      run.signal('SIGKILL');
      const rival = await stage.a.acquireLease('killed', { signal: AbortSignal.timeout(40_000) });
      expect(survivors()).toEqual([]);
      await rival.release();
    });

    test('names a command that cannot be run, and releases the lease', async () => {
      const exit = await stage.daemon.cli('lease', 'run', 'missing', '--ttl', '1m', '--', './no-such-program');
      expectFailure(exit, 1, 'COMMAND_FAILED', 'no-such-program');
      expect(await isHeld('missing')).toBe(false);
    });

    test.for([
      [['job'], 'command'],
      [['job', '--ttl', '5', '--', 'true'], 'unit'],
      [['job', '--ttl', '2h', '--', 'true'], 'maxLeaseTtlMs'],
    ])('refuses %j', async ([args, says]) => {
      expectFailure(await stage.daemon.cli('lease', 'run', ...args), 2, 'INVALID_ARGUMENT', says);
    });

    test('holds, and waits, through a restart of its node', async () => {
      const daemon = await stage.sandbox.daemon({ id: 'restarted', ...stage.settings }).start();
      const waiter = () => waitingRun(daemon, 'restart', '--', 'echo', 'ran');
      const { run } = await runFamily(daemon, 'restart', '1m');
      const [patient, impatient] = await Promise.all([waiter(), waiter()]);
      await daemon.process.end();
      await daemon.start();

      expect(await impatient.end('SIGINT')).toEqual({ code: 130, stdout: '', stderr: '' });
      expect(patient.stdout).toBe('');
      expect(await run.end()).toMatchObject({ code: 7 });
      expect(await patient.exited).toEqual({ code: 0, stdout: 'ran\n', stderr: '' });
      await daemon.control.call('leave');
    });
  });
}
