/**
 * The guard: the warden's parent, for when every Node process is killed at once. It begins as Node only because
 * a shell cannot make itself a subreaper, and then becomes a shell, in a session of its own.
 */
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { CHANNEL_FD } from './channel.js';
import { Linux } from './linux.js';

/** Its input ends when the warden does. Each child that it kills leaves it the next generation. */
const SCRIPT = `trap '' HUP INT QUIT TERM USR1 USR2 ALRM
read -r _
round=0
while read -r pids </proc/$$/task/$$/children; [ -n "$pids" ] && [ $((round += 1)) -le 2000 ]; do
  for pid in $pids; do kill -s KILL -- "$pid" "-$pid"; done
  if [ $round -le 1000 ]; then (:); else sleep 0.01; fi
done >/dev/null 2>&1`;

const linux = Linux.load();
if (linux) {
  const [read, write] = linux.pipe();
  linux.becomeSubreaper();
  spawn(process.execPath, [...process.execArgv, fileURLToPath(new URL('main.js', import.meta.url))], {
    stdio: [0, 1, 2, CHANNEL_FD, write],
    // The warden stays in forge-cli's process group if this process was started in it.
    detached: linux.groupOf(0) === process.pid,
  });
  linux.leaveSession();
  // No `pkill -f` that is meant for the other two, by "lease", "forge" or "node", matches this name.
  linux.exec(['/bin/sh', '-c', SCRIPT, 'descendant-reaper'], read);
}
process.exit(1);
