import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { BRISK, type Sandbox, test, WITH_ENGINE } from '../support/sandbox.js';

const dist = (path: string) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);

/** A program in which `fillPool()` leaves each thread of libuv's pool opening a FIFO that nobody writes. */
function host(sandbox: Sandbox, source: string) {
  const fifo = join(sandbox.dir, 'fifo');
  execFileSync('mkfifo', [fifo]);
  const preamble = `import { open } from 'node:fs';
    import { startNode } from 'forge-cluster';
    // The first startNode loads this, and Node 20 reads every import on the pool.
    import ${dist('node/start.js')};
    ${WITH_ENGINE}
    const defaults = ${JSON.stringify({ ...sandbox.defaults, ...BRISK, id: 'app' })};
    const fillPool = () => Array.from({ length: 4 }, () => open(${JSON.stringify(fifo)}, () => {}));`;
  return sandbox.script(`${preamble}\n${source}`, { env: { UV_THREADPOOL_SIZE: '4' } });
}

describe('while the host keeps libuv’s pool full', () => {
  test('a member starts, joins by name, and comes back from the death of each actor', async ({ sandbox }) => {
    const [seed] = await sandbox.cluster(1, BRISK);
    const seeds = [seed.addr.replace('127.0.0.1', 'localhost')];
    const app = host(
      sandbox,
      `fillPool();
      const engine = await startEngine({ ...defaults, seeds: ${JSON.stringify(seeds)} });
      const node = handleOf(engine);
      await node.joined();
      for (const actor of ['network', 'membership']) await engine.actors[actor].client.worker.terminate();
      await node.setTags({ restarted: 'yes' });
      const named = await startNode({ ...defaults, bind: 'localhost:0' });
      console.log('bound', named.addr);`,
    );

    await seed.sees('app', { status: 'ALIVE', tags: { restarted: 'yes' } });
    await app.printed('bound');
  });

  test('the detector starts on its own thread', async ({ sandbox }) => {
    const app = host(
      sandbox,
      `import { DetectorPool } from ${dist('actors/detector/pool.js')};
      fillPool();
      const detector = new DetectorPool(console.error);
      await detector.assess(Float64Array.of(1000, 1000, 10));
      console.log('completed', detector.pool.completed);`,
    );
    await app.printed('completed 1');
  });

  test.for([
    ['a voter', { voters: ['app'] }],
    ['a client of etcd', { etcd: ['http://127.0.0.1:1'] }],
  ])('the network actor of %s is restarted', async ([, quorum], { sandbox }) => {
    const app = host(
      sandbox,
      `const engine = await startEngine({ ...defaults, ...${JSON.stringify({ quorum, dataDir: join(sandbox.dir, 'data') })} });
      const node = handleOf(engine);
      fillPool();
      await engine.actors.network.client.worker.terminate();
      await node.quorum.status();
      console.log('restarted');`,
    );
    await app.printed('restarted');
  });

  test('an etcd endpoint is found by name', async ({ sandbox }) => {
    const app = host(
      sandbox,
      `import { once } from 'node:events';
      import { createServer } from 'node:http';
      import { Gateway } from ${dist('actors/quorum/etcd/gateway.js')};
      const etcd = createServer((_, response) => response.end('{"version":"mock"}')).listen(0, '127.0.0.1');
      await once(etcd, 'listening');
      fillPool();
      const gateway = new Gateway({ endpoints: ['http://localhost:' + etcd.address().port], electionTimeoutMs: 5000 });
      console.log((await gateway.call('maintenance/status', {})).version);`,
    );
    await app.printed('mock');
  });
});

describe.runIf(spawnSync('prlimit', ['--version']).status === 0)('while no descriptor can be opened', () => {
  const starved = (sandbox: Sandbox, seeds: string[], then = '') =>
    host(
      sandbox,
      `import { execFileSync } from 'node:child_process';
      // The detector is first needed once there are this many samples, which is well after the join.
      const detector = { ...defaults.detector, minSamples: 16 };
      const engine = await startEngine({ ...defaults, detector, seeds: ${JSON.stringify(seeds)} });
      const node = handleOf(engine);
      node.on('warning', ({ message }) => console.log(message));
      node.on('member', ({ id, status }) => console.log(id, status));
      await node.joined();
      execFileSync('prlimit', ['--pid', String(process.pid), '--nofile=3:']);
      ${then}`,
    );

  test('a member whose detector cannot start stays ALIVE, and still notices silence', async ({ sandbox }) => {
    const [seed] = await sandbox.cluster(1, BRISK);
    const app = starved(sandbox, [seed.addr]);
    await app.printed('The detector actor stopped');
    await seed.sees('app');

    seed.process.signal('SIGSTOP');
    await app.printed('n1 SUSPECT');
    expect(seed.statusesOf('app')).not.toContain('DEAD');
    expect(app.stdout).not.toContain('The membership actor stopped');
  });

  test('an actor that dies is tried again until it can run', async ({ sandbox }) => {
    const [seed] = await sandbox.cluster(1, BRISK);
    const app = starved(
      sandbox,
      [seed.addr],
      `await engine.actors.network.client.worker.terminate();
      await node.setTags({ outlasted: 'yes' });`,
    );
    await eventually(() => expect(app.stdout.match(/^The network actor/gm)?.length).toBeGreaterThan(6));
    execFileSync('prlimit', ['--pid', String(app.child.pid), '--nofile=1024:']);
    await seed.sees('app', { status: 'ALIVE', tags: { outlasted: 'yes' } });
  });
});
