import { join } from 'node:path';
import stringWidth from 'string-width';
import { beforeAll, describe, expect } from 'vitest';
import { type Daemon, whole } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { AS_TERMINAL, expectFailure, type Program } from '../support/program.js';
import { sharedSandbox, test } from '../support/sandbox.js';

const idsOf = (members: { id: string }[]) => members.map(({ id }) => id);

/** A follower prints nothing as it attaches, so the node's tags are changed until each has shown a change. */
function allFollow({ control }: Daemon, ...followers: Program[]) {
  let changes = 0;
  return eventually(async () => {
    await control.call('editTags', { set: { change: String(++changes) } });
    for (const follower of followers) expect(follower.stdout).toMatch(/change[="]/);
  });
}

describe.concurrent('node ls', () => {
  const sandbox = sharedSandbox();
  let n1: Daemon;

  beforeAll(async () => {
    n1 = await sandbox.daemon({ id: 'n1', tags: { zone: 'a', role: 'db' } }).start();
    const seeds = [n1.addr];
    const [gone] = await Promise.all([
      sandbox.node({ id: 'gone', seeds, tags: { zone: 'b' } }),
      sandbox.node({ id: '東京', seeds, tags: { zone: 'a', note: '\x1b[2J\n' } }).then((node) => node.setReady(false)),
    ]);
    await Promise.all([n1.sees('gone'), n1.sees('東京', { ready: false })]);
    await gone.stop();
    await n1.sees('gone', { status: 'DEAD' });
    await n1.control.call('cordon', { id: 'gone', reason: 'new disks' });
  });

  test('prints every member as JSON, sorted by id', async () => {
    const members = await n1.json('node', 'ls');
    expect(idsOf(members)).toEqual(['gone', 'n1', '東京']);
    expect(members[1]).toEqual({
      id: 'n1',
      addr: n1.addr,
      status: 'ALIVE',
      cause: null,
      planned: false,
      statusForMs: expect.any(Number),
      incarnation: 1,
      lastHeardMs: null,
      phi: null,
      cordoned: false,
      ready: true,
      tags: { zone: 'a', role: 'db' },
    });
    expect(members[2]).toMatchObject({ lastHeardMs: expect.any(Number), tags: { note: '\x1b[2J\n' } });
  });

  test('prints a table that is aligned for wide characters, in which control characters are text', async () => {
    const [titles, gone, self, wide, , summary] = (await n1.cli('node', 'ls')).stdout.split('\n');
    expect(titles).toMatch(/^ID +ADDRESS +STATUS +INCARNATION +LAST HEARD +PHI +TAGS +NOTES$/);
    expect(gone).toMatch(/^gone .* DEAD .* zone=b +stopped cleanly, DEAD for \S+, cordoned: new disks$/);
    expect(wide).toContain('note=\\u001b[2J\\u000a zone=a  not ready');
    for (const row of [gone, self, wide]) expect(stringWidth(row.split('127.')[0])).toBe(titles.indexOf('ADDRESS'));
    expect(summary).toBe('2 ALIVE, 1 DEAD');
  });

  test.for([
    ['--status dead', ['gone']],
    ['--status SUSPECT,dead --status alive', ['gone', 'n1', '東京']],
    ['--tag zone=a --tag role=db', ['n1']],
    ['--tag zone=b --status alive', []],
    ['--tag zon=a', []],
  ] as const)('filters by %s', async ([flags, ids]) => {
    expect(idsOf(await n1.json('node', 'ls', ...flags.split(' ')))).toEqual(ids);
  });

  test('tells a person of a tag that no member has, but not of a value that none has', async () => {
    const hint = 'No member has a tag named "zon". Tags in use: note, role, zone.\n';
    const misspelt = ['node', 'ls', '--tag', 'role=db', '--tag', 'zon=a'];
    expect(await n1.cli(...misspelt)).toEqual({ code: 0, stdout: expect.stringContaining(hint), stderr: '' });
    expect((await n1.cli('node', 'ls', '--tag', 'role=web', '--status', 'dead')).stdout).toMatch(
      /No member matches.\n$/,
    );

    const watch = n1.spawnCli(...misspelt, '--watch');
    await watch.printed(hint);
    await watch.end('SIGINT');
  });

  test('finds the node by --config or FORGE_CONFIG', async () => {
    const exits = await Promise.all([
      sandbox.cli(['node', 'ls', '--config', n1.configPath]),
      sandbox.cli(['node', 'ls'], { env: { FORGE_CONFIG: n1.configPath } }),
    ]);
    for (const { stdout } of exits) expect(stdout).toContain(n1.addr);
  });

  test('with --watch on a terminal, paints each frame over the last', async () => {
    const watch = sandbox.spawnCli(['node', 'ls', '--watch'], { cwd: n1.dir, ...AS_TERMINAL });
    await eventually(() => expect(watch.stdout.split('\x1b[HID ').length).toBeGreaterThan(2));
    await watch.end('SIGINT');
  });

  test('ends quietly when its reader has gone', async () => {
    const listing = n1.spawnCli('node', 'ls', '--watch');
    listing.child.stdout.destroy();
    expect(await listing.exited).toMatchObject({ code: 0, stderr: '' });
  });
});

describe.concurrent('forge-cli', () => {
  test('joins, tags, cordons, leaves and forgets, while --watch and events follow', async ({ sandbox }) => {
    const [n1, n2] = await Promise.all(['n1', 'n2'].map((id) => sandbox.daemon({ id }).start()));
    const watch = n1.spawnCli('node', 'ls', '--watch', '--json');
    const [events, lines] = [n1.spawnCli('events', '--json'), n1.spawnCli('events')];
    await allFollow(n1, watch, events, lines);

    expect(await n2.json('join', n1.addr)).toEqual({ reached: ['n1'], problems: [] });
    await whole([n1, n2]);
    expect((await n2.cli('node', 'tag', 'zone=a', 'url=a=b')).stdout).toBe('Tags: url=a=b zone=a\n');
    expect(await n2.json('node', 'tag', 'role=', '--delete', 'url')).toEqual({ tags: { zone: 'a', role: '' } });
    await n1.sees('n2', { tags: { zone: 'a', role: '' } });

    expect((await n1.cli('node', 'cordon', 'n2', '--reason', 'new disks')).stdout).toBe('n2 is cordoned.\n');
    await n2.sees('n2', { cordonReason: 'new disks' });
    await watch.printed('new disks');
    expect(await n2.json('node', 'uncordon', 'n2')).toEqual({ id: 'n2', cordoned: false });
    await n1.sees('n2', { cordoned: false });

    expect(await n2.json('leave')).toEqual({ left: true });
    expect((await n2.process.exited).code).toBe(0);
    await lines.printed('n2  ALIVE → DEAD (left, planned)');
    expect(await n1.json('node', 'forget', 'n2')).toEqual({ id: 'n2', forgotten: true });
    await eventually(() => expect(idsOf(watch.jsonLines.at(-1))).toEqual(['n1']));

    await n1.process.end();
    expect(await events.exited).toMatchObject({ code: 0, stderr: '' });
    expect(events.jsonLines).toContainEqual({ event: 'reaped', id: 'n2' });
    expect((await watch.exited).stderr).toMatch(/^(NOT_RUNNING|STOPPED): [^\n]+\n$/);
  });

  test('runs an agent with a key from keygen, reloads it, and tells a follower when it dies', async ({ sandbox }) => {
    const { stdout: key } = await sandbox.cli(['keygen']);
    expect(Buffer.from(key, 'base64')).toHaveLength(32);
    const n1 = sandbox.daemon({ id: 'n1', keyFile: join('..', 'cluster.key') });
    sandbox.write('cluster.key', key);
    const agent = n1.spawnCli('agent');
    await agent.printed('"ready"');
    const events = n1.spawnCli('events');

    n1.configure({ tags: { zone: 'a' }, cluster: 'renamed' });
    expect((await n1.cli('reload')).stdout).toBe('Reloaded. Changed: tags. Only a restart changes: cluster.\n');
    await allFollow(n1, events);
    await agent.end('SIGKILL');
    expectFailure(await events.exited, 1, 'NOT_RUNNING', 'Lost the node');
  });
});

describe.concurrent('a command that fails', () => {
  const sandbox = sharedSandbox();
  let n1: Daemon;

  beforeAll(async () => {
    [n1] = await sandbox.cluster(1, { tags: { zone: 'a' } });
  });

  test('gives up on a node that is paused', async ({ sandbox }) => {
    const [paused] = await sandbox.cluster(1);
    paused.process.signal('SIGSTOP');
    expectFailure(await paused.cli('node', 'ls'), 1, 'TIMEOUT', 'paused');
  });

  test.for([
    ['nod ls', 2, 'INVALID_ARGUMENT', 'Did you mean node?'],
    ['node ls --stats alive', 2, 'INVALID_ARGUMENT', 'Did you mean --status?'],
    ['node ls --status alvie', 2, 'INVALID_ARGUMENT', 'Use ALIVE, SUSPECT or DEAD'],
    ['node ls --tag zone', 2, 'INVALID_ARGUMENT', 'key=value'],
    ['node cordon', 2, 'INVALID_ARGUMENT', "argument 'id'"],
    ['node cordon n1 n2', 2, 'INVALID_ARGUMENT', 'too many arguments'],
    ['node cordon n9\x1b[2J\n', 1, 'UNKNOWN_MEMBER', 'n9\\u001b[2J\\n'],
    [`node cordon n1 --reason ${'x'.repeat(257)}`, 2, 'INVALID_ARGUMENT', '256 bytes'],
    ['node forget n1', 1, 'MEMBER_NOT_DEAD', 'Stop it first'],
    ['node tag', 2, 'INVALID_ARGUMENT', '--delete'],
    [`node tag k=${'v'.repeat(507)}`, 2, 'INVALID_ARGUMENT', '513 bytes'],
    ['join http://127.0.0.1', 2, 'INVALID_ARGUMENT', 'host:port'],
    ['node ls --config missing.json', 2, 'CONFIG_INVALID', 'missing.json: there is no such file'],
  ] as const)('says why in one line, and changes nothing: $3', async ([command, exitCode, code, mend]) => {
    const exit = await n1.cli(...command.split(' '));
    expectFailure(exit, exitCode, code, mend);
    expect(exit.stdout).toBe('');
    expect(await n1.members()).toMatchObject([{ incarnation: 1, cordoned: false, tags: { zone: 'a' } }]);
  });

  test('names each address that could not be joined', async () => {
    const gone = await sandbox.node({ id: 'gone' });
    await gone.stop();
    expectFailure(await n1.cli('join', gone.addr), 1, 'JOIN_FAILED', gone.addr);
  });

  test('says that no node is running, or the mistake in its file that may be why', async () => {
    const idle = sandbox.daemon({ id: 'idle' });
    expectFailure(await idle.cli('node', 'ls'), 1, 'NOT_RUNNING', 'forge-cli agent');
    expectFailure(await idle.configure({ datadir: 'x' }).cli('leave'), 2, 'CONFIG_INVALID', 'did you mean "dataDir"');
  });
});
