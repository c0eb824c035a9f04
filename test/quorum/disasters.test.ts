import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { ask, HTTP } from '../support/http.js';
import { expectFailure } from '../support/program.js';
import { acquireThrough, hasProblem, hasRoster, hasStatus, LONG, leasesOf, nextToken } from '../support/quorum.js';
import { engineOf, test } from '../support/sandbox.js';
import {
  addVoter,
  destroy,
  except,
  leaderOf,
  memberOf,
  removeVoter,
  restart,
  THREE_VOTERS,
  threeVoters,
} from './voters.js';

/** How long `quorum recover` waits for the other voters: once before it asks, and again after. */
const ROLL_CALL_MS = 1500;

const tokensByName = (leases) => Object.fromEntries(leases.map(({ name, token }) => [name, token]));

describe.concurrent('the quorum', () => {
  test('loses no grant, and its tokens only rise, when voters are killed under load', async ({ sandbox }) => {
    // These leases outlast the test, so each must still be on the books at its end.
    const ttlMs = 600_000;
    const voters = await threeVoters(sandbox, { maxLeaseTtlMs: ttlMs });
    const member = await memberOf(voters);
    const kept = [];
    const tokens = [];
    let isLoaded = true;
    const keep = async () => {
      while (isLoaded && kept.length < 5000) {
        kept.push(await member.acquireLease(`kept ${kept.length}`, { ttlMs }));
        // In step with the other load, so that neither crowds the other out.
        await (await member.acquireLease('contended')).release();
      }
    };
    const contend = async () => {
      while (isLoaded) {
        const lease = await member.acquireLease('contended');
        tokens.push(lease.token);
        await lease.release();
      }
    };
    const load = Promise.all([keep(), contend(), contend()]);
    const progress = (from = tokens.length) => eventually(() => expect(tokens.length).toBeGreaterThan(from + 10));

    const victims = [(leader) => [leader], (leader) => [leader, except(voters, leader)[0]], () => voters];
    for (const choose of victims) {
      await progress();
      const killed = choose(await leaderOf(voters));
      await Promise.all(killed.map(({ process }) => process.end('SIGKILL')));
      await Promise.all(killed.map((voter) => voter.configure({ seeds: [member.addr] }).start()));
    }
    await progress();
    isLoaded = false;
    await load;

    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
    expect(kept.length).toBeGreaterThan(3);
    expect(tokensByName(await leasesOf(member))).toMatchObject(tokensByName(kept));
  });

  test('gives no vote to a voter with an emptied disk, which says how to add it again', async ({ sandbox }) => {
    const voters = await threeVoters(sandbox);
    const [n1, n2, n3] = voters;
    const lease = await acquireThrough(n2, 'held', LONG);
    await destroy(n1);
    await restart(n1, voters);
    expect((await n1.logged({ code: 'VOTER_STORE_LOST' })).message).toMatch(/quorum remove n1.*quorum add n1/);
    await hasStatus(n1, { role: 'member' });

    // With its vote, n2 would have a majority.
    n3.process.signal('SIGSTOP');
    await hasStatus(n2, { quorate: false });
    await expect(n2.control.call('leases')).rejects.toMatchObject({ code: 'NO_QUORUM' });
    n3.process.signal('SIGCONT');
    const leader = await leaderOf([n2, n3]);
    await leader.sees('n1');

    await eventually(async () =>
      expectFailure(await n2.cli('quorum', 'add', 'n1'), 1, 'VOTER_CHANGE_REFUSED', 'quorum remove'),
    );
    await removeVoter(n1, 'n1');
    await addVoter(n1, 'n1');
    await n3.process.end('SIGKILL');
    await leaderOf([n1, n2]);
    expect(await leasesOf(n1)).toMatchObject([{ name: 'held', token: lease.token }]);
    await lease.release();
  });

  test.for([
    ['store', 'raft.mdb'],
    ['whole data directory', ''],
  ])('gives no vote to a voter whose %s was restored, and doctor names it', async ([, name], { sandbox }) => {
    // Only the leader that was told of the later writes can miss them, so no election may come between.
    const voters = await threeVoters(sandbox, { electionTimeoutMs: 5000 });
    const leader = await leaderOf(voters);
    const [restored, other] = except(voters, leader);
    const [path, copy] = [join(restored.dataDir, name), join(restored.dir, 'copy')];
    await restored.process.end();
    cpSync(path, copy, { recursive: true });
    await restart(restored, voters);
    await other.process.end();
    await nextToken(leader);
    await restart(other, voters);
    await nextToken(other);
    await restored.process.end();
    rmSync(path, { recursive: true });
    cpSync(copy, path, { recursive: true });
    await restart(restored, voters);

    for (const voter of voters) await hasProblem(voter, `"${restored.id}" has lost the store .* older copy`);
    await hasStatus(restored, { role: 'member' });
    expect(await other.cli('doctor')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`quorum add ${restored.id}`),
    });
    await removeVoter(leader, restored.id);
    await addVoter(leader, restored.id);
    await hasStatus(other, { ...THREE_VOTERS, problems: [] });
  });

  test('names a member that has not come back from a restart of all, until it is forgotten', async ({ sandbox }) => {
    const all = await sandbox.cluster(4, { quorum: THREE_VOTERS, ...HTTP });
    const voters = all.slice(0, 3);
    for (const voter of voters) await hasRoster(voter, ['n1', 'n2', 'n3', 'n4']);
    await Promise.all(all.map(({ process }) => process.end('SIGKILL')));
    for (const voter of voters) await restart(voter, voters);
    const [n1] = voters;
    await hasStatus(n1, { quorate: true, missing: ['n4'] });

    expect(await n1.cli('doctor')).toMatchObject({ code: 1, stdout: expect.stringContaining('node forget n4') });
    expect((await n1.cli('node', 'ls')).stdout).toContain('Missing: n4.');
    expectFailure(await n1.cli('node', 'explain', 'n4'), 1, 'UNKNOWN_MEMBER', 'on the roster');
    expect((await ask(n1.httpAddr, '/metrics')).body).toContain('\nforge_members_missing 1');

    await eventually(() => n1.json('node', 'forget', 'n4'));
    for (const voter of voters) await hasStatus(voter, { missing: [], problems: [] });
  });

  test('is not founded again by two blank voters, and recovers from a survivor that lagged', async ({ sandbox }) => {
    const maxLeaseTtlMs = 2000;
    const voters = await threeVoters(sandbox, { maxLeaseTtlMs });
    const [n1, n2, survivor] = voters;
    await survivor.process.end('SIGKILL');
    let missedToken = 0;
    for (let grants = 0; grants < 10; grants++) missedToken = await nextToken(n1);
    await Promise.all([destroy(n1), destroy(n2)]);
    for (const voter of [n1, n2, survivor]) await restart(voter, voters);

    await hasProblem(n1, 'quorum recover');
    const changes = [['transfer'], ['add', 'n1'], ['remove', 'n1']].map((args) => survivor.cli('quorum', ...args));
    const recover = (answer: string) => {
      const run = survivor.spawnCli('quorum', 'recover', '--json');
      run.child.stdin.end(answer);
      return run.exited;
    };
    for (const exit of await Promise.all([recover('no\n'), recover('')])) {
      expect(exit).toMatchObject({ code: 1, stdout: '' });
      expect(exit.stderr).toMatch(/stop being voters: n1, n2.*Every lease is lost.*VOTER_CHANGE_REFUSED/s);
    }
    for (const exit of await Promise.all(changes)) expectFailure(exit, 1, 'NO_QUORUM');
    for (const voter of voters) expect(voter.events({ event: 'leader' })).toEqual([]);

    const [askedAtMs, askedAtSecond] = [performance.now(), Math.floor(Date.now() / 1000)];
    const recovery = await recover('yes\n');
    expect(JSON.parse(recovery.stdout)).toMatchObject({ droppedVoters: ['n1', 'n2'] });
    const { generation } = JSON.parse(recovery.stdout);
    expect(generation).toBeGreaterThanOrEqual(askedAtSecond);
    expect(await nextToken(n1)).toBeGreaterThan(missedToken);
    expect(performance.now() - askedAtMs).toBeGreaterThan(2 * ROLL_CALL_MS + maxLeaseTtlMs);

    for (const id of ['n1', 'n2']) await addVoter(survivor, id);
    await survivor.process.end();
    await hasStatus(await leaderOf([n1, n2]), { ...THREE_VOTERS, generation });
    await hasRoster(n2, THREE_VOTERS.voters);
  });

  test('lets its host exit in the middle of writes', async ({ sandbox }) => {
    const exits = [1, 2, 3, 4].map((run) => {
      const options = { ...sandbox.defaults, id: 'a', dataDir: `${sandbox.dir}/${run}`, quorum: { voters: ['a'] } };
      return sandbox.script(`
        import { startNode } from 'forge-cluster';
        const node = await startNode(${JSON.stringify(options)});
        await node.acquireLease('first');
        await Promise.race(Array.from({ length: 300 }, (_, index) => node.acquireLease(String(index))));
        process.exit(7);
      `).exited;
    });
    expect(await Promise.all(exits)).toMatchObject(Array(4).fill({ code: 7 }));
  });

  test('goes on where it was when its actor is killed in the middle of writes', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a', dataDir: `${sandbox.dir}/a`, quorum: { voters: ['a'] } });
    const warnings = [];
    node.on('warning', ({ code }) => warnings.push(code));
    const leases = [await node.acquireLease('first', LONG)];

    for (const round of [1, 2]) {
      const burst = Array.from({ length: 100 }, (_, index) => node.acquireLease(`${round} ${index}`, LONG));
      await Promise.race(burst);
      await engineOf(node).actors.network.client.worker.terminate();
      leases.push(...(await Promise.all(burst)));
    }

    expect(tokensByName(await leasesOf(node))).toEqual(tokensByName(leases));
    expect(new Set(leases.map(({ token }) => token)).size).toBe(leases.length);
    await eventually(() => expect(warnings.filter((code) => code === 'ACTOR_RESTARTED')).toHaveLength(2));
  });
});
