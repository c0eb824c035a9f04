import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { type Daemon, whole } from '../support/daemon.js';
import { eventually } from '../support/eventually.js';
import { scriptedPeer } from '../support/peer.js';
import { expectFailure } from '../support/program.js';
import { test } from '../support/sandbox.js';

const statePathOf = (daemon: Daemon) => join(daemon.dataDir, 'state.json');
const stateOf = (daemon: Daemon) => JSON.parse(readFileSync(statePathOf(daemon), 'utf8'));

describe.concurrent('the state on disk', () => {
  test('forms a killed cluster again without seeds, with its cordons', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2);
    await n1.control.call('cordon', { id: 'n2', reason: 'new disks' });
    await eventually(() => expect(stateOf(n2).peers).toEqual([{ id: 'n1', addr: n1.addr }]));
    const { incarnation } = stateOf(n1);
    await Promise.all([n1, n2].map((daemon) => daemon.process.end('SIGKILL')));

    await Promise.all([n1.configure({ bind: n1.addr }).start(), n2.configure({ seeds: [] }).start()]);
    await whole([n1, n2]);
    await n2.sees('n2', { cordonReason: 'new disks' });
    expect((await n2.member('n1')).incarnation).toBeGreaterThan(incarnation);
  });

  const sound = { formatVersion: 1, cluster: 'c', id: 'n1', incarnation: 3, cordons: [], peers: [], cordonedPeers: [] };
  test.for([
    ['empty', '', 'STATE_DAMAGED'],
    ['cut short', JSON.stringify(sound).slice(0, 40), 'STATE_DAMAGED'],
    ['out of range', JSON.stringify({ ...sound, incarnation: -1 }), 'STATE_DAMAGED'],
    ['from a later version', JSON.stringify({ ...sound, formatVersion: 3 }), 'STATE_DAMAGED'],
    ['without its checksum', JSON.stringify({ ...sound, formatVersion: 2 }), 'STATE_DAMAGED'],
    ['another node’s', JSON.stringify({ ...sound, id: 'n2' }), 'CONFIG_INVALID'],
  ])('is refused and left alone when it is %s', async ([, text, code], { sandbox }) => {
    const path = sandbox.write('state.json', text);
    await expect(sandbox.node({ cluster: 'c', id: 'n1', dataDir: sandbox.dir })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(path),
    });
    expect(readFileSync(path, 'utf8')).toBe(text);
    expect(readdirSync(join(sandbox.dir, 'sockets'))).toEqual([]);
  });

  test('stops the start when it cannot be written', async ({ sandbox }) => {
    const full = sandbox.daemon({ id: 'n1' });
    expectFailure(await full.launch({ ulimit: '-f 0' }).exited, 1, 'STORAGE_FAILED', statePathOf(full));
    expect(readdirSync(full.dataDir)).toEqual(['sockets']);

    const underFile = sandbox.daemon({ id: 'n1', dataDir: 'node.json/data' });
    expectFailure(await underFile.launch().exited, 1, 'STORAGE_FAILED', underFile.dataDir);
  });

  test('stays whole when the disk fills in the middle of a write', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start({ ulimit: '-f 1' });
    await n1.control.call('cordon', { id: 'n1', reason: 'fits' });
    const peer = await scriptedPeer(sandbox);
    const cordons = ['a', 'b', 'c', 'd'].map((id) => ({ id, version: 1, cordoned: true, reason: 'x'.repeat(256) }));
    peer.send('stream', n1.addr, { type: 'updates', view: [], cordons });
    await eventually(() =>
      expect(n1.control.call('cordon', { id: 'a', reason: 'x'.repeat(256) })).rejects.toMatchObject({
        code: 'STORAGE_FAILED',
      }),
    );

    expect(stateOf(n1).cordons).toMatchObject([{ id: 'n1', reason: 'fits' }]);
  });

  test('may fail under a running node, which says so, gossips on, and saves when it can', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2);
    await n1.control.call('uncordon', { id: 'n2' });
    // Unlike permissions, a directory in the file's place stops root too.
    rmSync(statePathOf(n1));
    mkdirSync(statePathOf(n1));
    writeFileSync(join(statePathOf(n1), 'obstacle'), '');

    expectFailure(await n1.cli('node', 'cordon', 'n2'), 1, 'STORAGE_FAILED', 'in effect');
    await n1.logged({ event: 'warning', code: 'STORAGE_FAILED' });
    await n2.sees('n2', { cordoned: true });

    rmSync(statePathOf(n1), { recursive: true });
    expect((await n1.process.end()).code).toBe(0);
    expect(stateOf(n1).cordons).toMatchObject([{ id: 'n2', cordoned: true }]);
  });
});
