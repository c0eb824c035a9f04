// Every time is as a member that does not vote sees it, through `acquireLease`.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { nextEvent, timeMs } from '../kit/timing.js';

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
const TTL_MS = 5000;
const GRANTS_AT_ONCE = 64;

/** The limit only ends a hang. */
const acquire = (member, name) => member.acquireLease(name, { ttlMs: TTL_MS, signal: AbortSignal.timeout(60_000) });

/** The lease is released again, off the clock. */
async function timeToGrantMs(getLease) {
  let lease;
  const tookMs = await timeMs(async () => {
    lease = await getLease();
  });
  await lease.release();
  return tookMs;
}

/** A restarted voter refuses votes for an election timeout. The random part varies where in a heartbeat a fault lands. */
async function restedLeader(voters) {
  await voters.settled();
  await sleep(1200 + 200 * Math.random());
  return voters.settled();
}

/** From kill -9 of the leader to a grant by the next. */
export async function failoverMs(voters) {
  const leader = await restedLeader(voters);
  const tookMs = await timeToGrantMs(async () => {
    leader.signal('SIGKILL');
    await leader.exited;
    return acquire(voters.members[0], 'failover');
  });
  await voters.start(leader.id);
  return tookMs;
}

/** The longest wait for a grant or a release, asked back to back, from SIGTERM until the leader has exited. */
export async function handoverGapMs(voters) {
  const leader = await restedLeader(voters);
  let gapMs = 0;
  const timed = async (call) => {
    const askedAtMs = performance.now();
    const result = await call();
    gapMs = Math.max(gapMs, performance.now() - askedAtMs);
    return result;
  };
  const grantAndRelease = async () => {
    const lease = await timed(() => acquire(voters.members[0], 'handover'));
    await timed(() => lease.release());
  };
  leader.signal('SIGTERM');
  while (leader.isUp) await grantAndRelease();
  await grantAndRelease();
  await voters.start(leader.id);
  return gapMs;
}

/** From `release()` on one member to the grant on another that was waiting. It needs only `members`. */
export async function releaseToRivalMs({ members: [holder, rival] }) {
  const lease = await acquire(holder, 'released');
  const waiting = acquire(rival, 'released');
  await sleep(50 + 100 * Math.random());
  return timeToGrantMs(() => {
    void lease.release();
    return waiting;
  });
}

/** From kill -9 of `lease run` to a waiting rival's grant, less the ttl. It is killed at the worst time: just after its grant. */
export async function killedHolderExcessMs({ daemons: [{ host }], members: [rival] }) {
  const run = ['lease', 'run', 'killed', '--ttl', `${TTL_MS}ms`, '--config', join(host.dir, 'node.json')];
  const first = await acquire(rival, 'killed');
  const holder = host.spawn(process.execPath, [CLI, ...run, '--', 'sh', '-c', 'echo; sleep 60']);
  // It waits, so that its warden has started by the time of the grant.
  await sleep(1000);
  void first.release();
  await nextEvent(holder.stdout, 'data', 'lease run').finally(() => holder.kill('SIGKILL'));
  return (await timeToGrantMs(() => acquire(rival, 'killed'))) - TTL_MS;
}

/** The voters' footprint after each tenth of the grants. Every grant has a new name, and is released. */
export async function footprints(voters, grants, onTenth) {
  const samples = [];
  const startedAtMs = performance.now();
  let asked = 0;
  for (let tenth = 1; tenth <= 10; tenth++) {
    const work = async (_, lane) => {
      while (asked < (grants * tenth) / 10)
        await (await acquire(voters.members[lane % 2], `grant ${asked++}`)).release();
    };
    await Promise.all(Array.from({ length: GRANTS_AT_ONCE }, work));
    samples.push({ grants: asked, ...voters.footprint() });
    onTenth();
  }
  return { samples, grantsPerSecond: (1000 * grants) / (performance.now() - startedAtMs) };
}

/** Asks for all the leases at once, and holds them. */
export async function holdMany(voters, count, holdMs) {
  const term = async () => Math.max(...(await voters.statuses()).map((status) => status.term));
  const termBefore = await term();
  const leases = await Promise.all(
    Array.from({ length: count }, (_, index) => acquire(voters.members[index % 2], `held ${index}`)),
  );
  await sleep(holdMs);
  const lost = leases.filter((lease) => !lease.isValid()).length;
  await Promise.all(leases.map((lease) => lease.release()));
  return { elections: (await term()) - termBefore, lost };
}
