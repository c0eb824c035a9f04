import { beforeAll, describe, expect } from 'vitest';
import { allSee, type Daemon } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { acquireThrough, hasRoster, hasStatus, LONG, leasesOf, nextToken, rosterOf } from '../support/quorum.js';
import { type Sandbox, sharedSandbox, test } from '../support/sandbox.js';
import { except, leaderOf, memberOf, restart, THREE_VOTERS, threeVoters } from './voters.js';

/** No election timeout runs out within a test, and no pause is suspect: only a handover changes the leader. */
function steadyVoters(sandbox: Sandbox) {
  const detector = { fallbackTimeoutMs: 60_000, minStdDevMs: 10_000 };
  return threeVoters(sandbox, { electionTimeoutMs: 60_000 }, { detector });
}

describe.concurrent('from a fresh start', () => {
  test('one voter works alone, and keeps its roster, leases and rising tokens through a kill', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start();
    const member = await memberOf([n1]);
    await hasRoster(n1, ['member', 'n1']);
    await member.stop();
    const roster = await n1.control.call('roster');
    const held = await acquireThrough(n1, 'held', LONG);
    const token = await nextToken(n1);

    await n1.process.end('SIGKILL');
    await n1.start();
    expect(await nextToken(n1)).toBeGreaterThan(token);
    expect(await n1.control.call('roster')).toEqual(roster);
    expect(await leasesOf(n1)).toMatchObject([{ name: 'held', token: held.token }]);
    await held.release();
    expectFailure(await n1.cli('quorum', 'remove', 'n1'), 1, 'VOTER_CHANGE_REFUSED', 'only voter');
    expectFailure(await n1.cli('quorum', 'transfer'), 1, 'VOTER_CHANGE_REFUSED', 'No other voter');
  });

  test('three voters wait for the last, and say which it is', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2, { quorum: THREE_VOTERS });
    await hasStatus(n1, { quorate: false, leader: null, problems: [expect.stringContaining('Start "n3"')] });
    expect((await n1.cli('roster', 'ls')).stdout).toContain('not heard of a roster');
    expectFailure(await n1.cli('quorum', 'recover', '--yes'), 1, 'VOTER_CHANGE_REFUSED', 'never known a quorum');

    const n3 = await sandbox.daemon({ id: 'n3', quorum: THREE_VOTERS, seeds: [n2.addr] }).start();
    const { id } = await leaderOf([n1, n2, n3]);
    for (const voter of [n1, n2, n3]) await voter.logged({ event: 'leader', leader: id });
  });

  test('a leader hands over on SIGTERM, without an election timeout', async ({ sandbox }) => {
    const voters = await steadyVoters(sandbox);
    const leader = await leaderOf(voters);
    const token = await nextToken(leader);
    expect(await leader.process.end()).toMatchObject({ code: 0, stderr: '' });

    const heir = await leaderOf(except(voters, leader));
    expect(await nextToken(heir)).toBeGreaterThan(token);
    expect(await rosterOf(heir)).toEqual(THREE_VOTERS.voters);
  });
});

describe('three running voters', () => {
  const sandbox = sharedSandbox();
  let voters: Daemon[];
  beforeAll(async () => {
    voters = await steadyVoters(sandbox);
  });

  async function roles() {
    const leader = await leaderOf(voters);
    return [leader, ...except(voters, leader)];
  }

  test('show their status', async () => {
    const [leader, follower] = await roles();
    expect(await follower.json('quorum', 'status')).toMatchObject({
      ...THREE_VOTERS,
      role: 'follower',
      term: expect.any(Number),
      leader: leader.id,
      quorate: true,
      problems: [],
    });
    expect((await leader.cli('quorum', 'status')).stdout).toMatch(/^Role +leader\n.*Voters +n1, n2, n3\nQuorate +yes/s);
    expect((await leader.cli('lease', 'ls')).stdout).toBe('No lease is held.\n');
  });

  test('transfer leadership to a named voter or to any, and a lease lives through it', async () => {
    const [leader, heir, other] = await roles();
    const lease = await acquireThrough(other, 'job', LONG);
    expect(await other.json('quorum', 'transfer', heir.id)).toMatchObject({ leader: heir.id });
    await leaderOf(voters);
    expect((await heir.json('quorum', 'transfer')).leader).toBeOneOf([leader.id, other.id]);
    expect(await other.control.call('leases')).toMatchObject([{ token: lease.token }]);
    expect(lease.isValid()).toBe(true);
    await lease.release();
  });

  test('hand over when the leader is cordoned, and refuse to hand back', async () => {
    const [leader, follower] = await roles();
    await follower.control.call('cordon', { id: leader.id });
    await allSee(voters, leader.id, { cordoned: true });
    await eventually(async () => expect(await leaderOf(voters)).not.toBe(leader));
    expectFailure(await follower.cli('quorum', 'transfer', leader.id), 1, 'VOTER_CHANGE_REFUSED', 'cordoned');
    await follower.control.call('uncordon', { id: leader.id });
    await allSee(voters, leader.id, { cordoned: false });
  });

  test.concurrent.for([
    [['transfer', 'nobody'], 'UNKNOWN_MEMBER', 'not a voter'],
    [['remove', 'nobody'], 'UNKNOWN_MEMBER', 'not a voter'],
    [['add', 'nobody'], 'UNKNOWN_MEMBER', 'Start it first'],
    [['recover', '--yes'], 'VOTER_CHANGE_REFUSED', 'is working'],
  ])('refuse quorum %j', async ([args, code, says]) => {
    expectFailure(await voters[0].cli('quorum', ...args), 1, code, says);
  });

  test('refuse a voter that has no disk', async () => {
    const member = await memberOf(voters);
    await hasStatus(member, { role: 'member', quorate: true });
    await allSee(voters, 'member');
    await expect(member.quorum.addVoter('member')).rejects.toMatchObject({
      code: 'VOTER_CHANGE_REFUSED',
      message: expect.stringContaining('dataDir'),
    });
    await member.leave();
  });

  test('add a fourth, and remove it even while it leads', async () => {
    const n4 = await sandbox.daemon({ id: 'n4', quorum: THREE_VOTERS, seeds: [voters[0].addr] }).start();
    await eventually(async () => expect(await rosterOf(n4)).toContain('n4'));
    await allSee(voters, 'n4');
    const token = await nextToken(n4);
    expect(await n4.json('quorum', 'add', 'n4')).toMatchObject({ voters: ['n1', 'n2', 'n3', 'n4'] });
    await n4.control.call('transfer', { id: 'n4' });
    expect(await nextToken(n4)).toBeGreaterThan(token);

    expect(await n4.json('quorum', 'remove', 'n4')).toMatchObject(THREE_VOTERS);
    await hasStatus(n4, { role: 'member' });
    await n4.control.call('leave');
  });

  test('drop a leader that leaves from the roster, but not from the voters', async () => {
    const [leader, ...rest] = await roles();
    await leader.json('leave');
    await leader.process.exited;
    await hasRoster(
      rest[0],
      rest.map(({ id }) => id),
    );
    await hasStatus(rest[0], THREE_VOTERS);
    await restart(leader, rest);
    await hasRoster(leader, THREE_VOTERS.voters);
  });
});
