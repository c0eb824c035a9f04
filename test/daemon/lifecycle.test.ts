import { spawnSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { whole } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { bindAndRelease, dial, listen } from '../support/peer.js';
import { expectFailure, ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

const CAN_MOUNT = spawnSync('unshare', ['--mount', 'true']).status === 0;

describe.concurrent('a daemon', () => {
  test('logs that it is ready, then each member, and on SIGINT says goodbye', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2, { tags: { zone: 'a' } });
    expect(n1.events().slice(0, 2)).toMatchObject([
      { event: 'ready', id: 'n1', addr: expect.stringMatching(/^127\.0\.0\.1:[1-9]\d*$/) },
      { event: 'member', id: 'n1', status: 'ALIVE', previous: null, reason: 'joined', tags: { zone: 'a' } },
    ]);

    expect(await n2.process.end('SIGINT')).toMatchObject({ code: 0, stderr: '' });
    expect(await n1.logged({ id: 'n2', status: 'DEAD' })).toMatchObject({ reason: 'left', planned: true });
    expect(readdirSync(join(n2.dataDir, 'sockets'))).toEqual([]);
  });

  test('exits on SIGTERM and frees its port, with every peer unreachable and clients idle', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2);
    await dial(sandbox, n1.addr);
    await dial(sandbox, join(n1.dataDir, 'sockets/control.sock'));
    n2.process.signal('SIGSTOP');

    expect(await n1.process.end()).toMatchObject({ code: 0, stderr: '' });
    await bindAndRelease(n1.addr);
  });

  test('reloads on SIGHUP, and keeps what it had if the file is bad', async ({ sandbox }) => {
    const [n1, n2] = await Promise.all(['n1', 'n2'].map((id) => sandbox.daemon({ id }).start()));
    n2.configure({ seeds: [n1.addr], tags: { zone: 'b' }, reapAfterMs: 5000 }).process.signal('SIGHUP');
    expect(await n2.logged({ event: 'reloaded' })).toMatchObject({
      changed: ['seeds', 'tags'],
      needRestart: ['reapAfterMs'],
    });
    await n1.sees('n2', { tags: { zone: 'b' } });

    n2.configure({ tags: { zone: 'c' }, seeds: ['not an address'] }).process.signal('SIGHUP');
    expect((await n2.logged({ code: 'CONFIG_INVALID' })).message).toContain('seeds[0]');
    expect((await n2.member('n2')).tags).toEqual({ zone: 'b' });

    await n2.configure({ seeds: [], logLevel: 'silent' }).control.call('reload');
    await n1.sees('n2', { tags: { zone: 'c' } });
    expect((await n2.process.end()).stdout).not.toContain('"stopped"');
  });

  test('changes its key in three reloads, and nobody goes down', async ({ sandbox }) => {
    const [old, fresh] = [generateKey(), generateKey()];
    const [n1, n2] = await sandbox.cluster(2, { keys: [old] });
    for (const [step, keys] of [[old, fresh], [fresh, old], [fresh]].entries()) {
      for (const daemon of [n1, n2]) await daemon.configure({ keys }).control.call('reload');
      await n1.control.call('editTags', { set: { step: String(step) } });
      await n2.sees('n1', { tags: { step: String(step) } });
    }

    await whole([n1, n2, await sandbox.daemon({ id: 'n3', keys: [fresh], seeds: [n2.addr] }).start()]);
    expect([n1.statusesOf('n2'), n2.statusesOf('n1')]).toEqual([['ALIVE'], ['ALIVE']]);
    await expect(n1.configure({ keys: [] }).control.call('reload')).rejects.toMatchObject({ code: 'CONFIG_INVALID' });
  });

  test('refuses a port that is in use for TCP or for UDP', async ({ sandbox }) => {
    const udp = createSocket('udp4');
    sandbox.defer(() => udp.close());
    await once(udp.bind(0, '127.0.0.1'), 'listening');
    for (const bind of [await listen(sandbox), `127.0.0.1:${udp.address().port}`]) {
      expectFailure(await sandbox.daemon({ id: 'n1', bind }).launch().exited, 1, 'ADDRESS_IN_USE', bind);
    }
  });

  test('refuses to leave loopback without a key, and creates nothing', async ({ sandbox }) => {
    const daemon = sandbox.daemon({ id: 'n1', bind: '0.0.0.0:0' });
    expectFailure(await daemon.launch().exited, 2, 'CONFIG_INVALID', 'forge-cli keygen');
    expect(existsSync(daemon.dataDir)).toBe(false);
  });

  test.runIf(CAN_MOUNT)('calls a read-only file system read-only, under its key or its data', ({ sandbox }) => {
    const disk = join(sandbox.dir, 'disk');
    const mounted = ['--mount', 'sh', '-c', 'mkdir -p "$0" && mount -t tmpfs -o ro none "$0" && exec "$@"', disk];
    const { configPath } = sandbox.daemon({ id: 'n1' });
    for (const variable of ['XDG_CONFIG_HOME', 'FORGE_DATA_DIR']) {
      const daemon = [process.execPath, join(ROOT, 'dist/main.js'), '--config', configPath];
      const env = { ...process.env, [variable]: join(disk, 'deep/folder') };
      const { stderr } = spawnSync('unshare', [...mounted, ...daemon], { env, encoding: 'utf8', timeout: 40_000 });
      expect(stderr).toContain('read-only file system');
    }
  });

  test.for([
    ['a data directory', 'data'],
    ['a data directory too deep for a socket path', `${'deep/'.repeat(40)}data`],
  ])('holds %s privately, even while paused, until it is killed', async ([, dataDir], { sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1', dataDir }).start();
    const first = n1.process;
    for (const path of [n1.dataDir, join(n1.dataDir, 'sockets')]) expect(statSync(path).mode & 0o777).toBe(0o700);
    first.signal('SIGSTOP');
    expectFailure(await n1.launch().exited, 1, 'DATA_DIR_IN_USE', n1.dataDir);
    first.signal('SIGCONT');
    expect(await n1.json('node', 'ls')).toMatchObject([{ id: 'n1' }]);

    await first.end('SIGKILL');
    await n1.start();
    await eventually(() => expect(readdirSync(join(n1.dataDir, 'sockets'))).toHaveLength(2));
  });
});
