// Calls into a process of its own, whose CPU and cold start are then its own too.
import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Runs `work` with a new process of `script`, which calls `serve`. The process is gone afterwards. */
export async function withRemote(script, work) {
  const child = fork(script, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  /** One call at a time. */
  const call = async (name, ...args) => {
    child.send({ name, args });
    const [{ value, error }] = await Promise.race([
      once(child, 'message'),
      exited.then(([code, signal]) => [{ error: `A process ended with ${signal ?? code} during "${name}"` }]),
    ]);
    if (error) throw new Error(error);
    return value;
  };
  try {
    return await work({ pid: child.pid, call, kill });
  } finally {
    kill();
    await exited;
  }
}

export function serve(calls) {
  process.on('disconnect', () => process.exit(1));
  process.on('message', async ({ name, args }) => {
    try {
      process.send({ value: await calls[name](...args) });
    } catch (error) {
      process.send({ error: error.message });
    }
  });
}
