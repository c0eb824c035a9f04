// Every time is as a member that does not vote sees it, through `acquireLease`.
import { inLanes, within } from '../kit/timing.js';
import { AT_ONCE, TTL_MS, timeToGrantMs } from './grants.js';
import { rest } from './voters.js';

/** The limit only ends a hang. */
const acquire = (member, name) => within(member.acquireLease(name), 'a grant');

/** The longest wait for a grant or a release, asked back to back, from SIGTERM until the leader has exited. */
export async function handoverGapMs(voters) {
  await voters.leader();
  await rest();
  const leader = await voters.leader();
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

/** From kill -9 of a program that holds a lease to a rival's grant, less the ttl. It dies at the worst time: just after its grant. */
export const killedHolderExcessMs = (voters) =>
  voters.withRemoteMember(async (holder) => {
    await within(holder.call('hold', ['killed']), 'a grant');
    holder.kill();
    return (await timeToGrantMs(() => voters.members[0].acquireLease('killed'))) - TTL_MS;
  });

/** The voters' footprint after each tenth of the grants. Every grant has a new name, and is released. */
export async function footprints(voters, grants, onTenth) {
  const samples = [];
  const startedAtMs = performance.now();
  let asked = 0;
  for (let tenth = 1; tenth <= 10; tenth++) {
    const work = async (lane) => {
      while (asked < (grants * tenth) / 10)
        await (await acquire(voters.members[lane % 2], `grant ${asked++}`)).release();
    };
    await inLanes(AT_ONCE, work);
    samples.push({ grants: asked, ...voters.footprint() });
    onTenth();
  }
  return { samples, grantsPerSecond: (1000 * grants) / (performance.now() - startedAtMs) };
}
