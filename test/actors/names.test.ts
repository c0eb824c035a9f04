import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect } from 'vitest';
import { ROOT } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

const url = (path: string) => JSON.stringify(new URL(path, import.meta.url).href);
const UNSHARE = ['--map-root-user', '--mount', '--net', 'sh', '-ec'];
const LOOPBACK_UP = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up';
const HAS_NAMESPACES = spawnSync('unshare', [...UNSHARE, LOOPBACK_UP]).status === 0;

const ETC = {
  hosts: '127.0.0.1 localhost\n127.0.0.2 Listed alias # remark\n127.0.0.3 listed\n::1 both\n127.0.0.4 both\n',
  'resolv.conf': 'nameserver 127.0.0.1\nsearch a.test b.test\noptions ndots:2 timeout:30 attempts:5\n',
  'nsswitch.conf': 'hosts: files dns\n',
};

/** What a program prints where loopback is the only network, and these files are in /etc. */
async function isolated(sandbox: Sandbox, source: string, etc = {}, env = {}) {
  const mounts = Object.entries({ ...ETC, ...etc }).map(
    ([name, text]) => `mount --bind "${sandbox.write(name, text)}" /etc/${name}`,
  );
  const program = `import { once } from 'node:events';
    import { startNode } from 'forge-cluster';
    import { Names } from ${url('../../dist/actors/network/names.js')};
    import { serveNames } from ${url('./name-server.js')};
    ${source}`;
  const shell = [LOOPBACK_UP, ...mounts, 'exec "$@"'].join('\n');
  const args = [...UNSHARE, shell, 'sh', process.execPath, '--input-type=module', '--eval', program];
  const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: 40_000, killSignal: 'SIGKILL' } as const;
  return JSON.parse((await promisify(execFile)('unshare', args, options)).stdout);
}

describe.runIf(HAS_NAMESPACES)('a name', () => {
  test.for([
    ['search and ndots', {}, {}],
    ['domain', { 'resolv.conf': 'nameserver 127.0.0.1\nsearch a.test\ndomain b.test\n' }, {}],
    ['the environment', {}, { LOCALDOMAIN: 'b.test', RES_OPTIONS: 'ndots:1' }],
  ])('has the addresses that the system gives it, by /etc/hosts and %s', async ([, etc, env], { sandbox }) => {
    const { ours, systems } = await isolated(
      sandbox,
      `import { lookup } from 'node:dns/promises';
      await serveNames({
        'listed.a.test': ['127.0.1.1'], 'db.a.test': ['127.0.1.2'], 'db.b.test': ['127.0.1.3'],
        'far.b.test': ['127.0.1.4', '127.0.1.5'], 'far.a.test': [], 'x.y': ['127.0.1.6'], 'x.y.b.test': ['127.0.1.7'],
        'x.y.z': ['127.0.1.8'], 'x.y.z.a.test': ['127.0.1.9'],
      });
      const [ours, systems] = [{}, {}];
      for (const family of [0, 4, 6])
        for (const host of ['listed', 'ALIAS', 'remark', 'list', 'both', 'db', 'far', 'x.y', 'x.y.', 'x.y.z', 'none']) {
          ours[host + family] = await new Names(family).all(host);
          systems[host + family] = (await lookup(host, { all: true, family }).catch(() => [])).map((e) => e.address);
        }
      console.log(JSON.stringify({ ours, systems }));`,
      etc,
      env,
    );
    expect(ours).toEqual(systems);
    expect(ours.far4).toHaveLength(2);
  });

  test('that only another of the system’s sources knows is asked of getent', async ({ sandbox }) => {
    const getent = sandbox.write('getent', '#!/bin/sh\necho "127.0.0.9 STREAM $3"; echo "127.0.0.9 DGRAM"\n');
    spawnSync('chmod', ['+x', getent]);
    const found = await isolated(
      sandbox,
      `await serveNames({});
      console.log(JSON.stringify(await new Names(4).all('printer.local')));`,
      { 'nsswitch.conf': 'hosts: files mdns4_minimal [NOTFOUND=return] dns\n' },
      { PATH: `${sandbox.dir}:${process.env.PATH}` },
    );
    expect(found).toEqual(['127.0.0.9']);
  });

  test('that is slow holds up no other name, no stop and no exit', async ({ sandbox }) => {
    const members = await isolated(
      sandbox,
      `const { asked, server } = await serveNames({ 'seed.b.test': ['127.0.0.1'] });
      const seed = await startNode({ id: 'seed', bind: '127.0.0.1:7946' });
      const slow = Array.from({ length: 8 }, (_, index) => 'slow' + index);
      const node = await startNode({ id: 'app', bind: '127.0.0.1:0', seeds: [...slow, 'seed'] });
      await node.joined();
      while (!slow.every((name) => asked.includes(name + '.a.test'))) await once(server, 'message');
      console.log(JSON.stringify(await node.members()));
      await Promise.all([node.stop(), seed.stop()]);`,
    );
    expect(members).toMatchObject([{ id: 'app' }, { id: 'seed', status: 'ALIVE' }]);
  });

  test('that does not resolve is refused as a bind', async ({ sandbox }) => {
    const failure = await isolated(
      sandbox,
      `import { generateKey } from ${url('../../dist/wire/keys.js')};
      await serveNames({});
      await startNode({ id: 'a', bind: 'none:0', keys: [generateKey()] }).catch(({ code, message }) => console.log(JSON.stringify({ code, message })));`,
    );
    expect(failure).toMatchObject({ code: 'ADDRESS_UNAVAILABLE', message: expect.stringContaining('none') });
  });
});
