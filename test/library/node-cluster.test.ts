import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { Client } from '../../dist/api/client.js';
import { ask, HTTP } from '../support/http.js';
import { type Sandbox, test } from '../support/sandbox.js';

/** Starts node a in a worker, runs `between`, and starts node b in another. Resolves with what each start gave. */
async function twoWorkers(sandbox: Sandbox, options: object, between: string) {
  const program = sandbox.write(
    'program.mjs',
    `import cluster from 'node:cluster';
    import { once } from 'node:events';
    if (cluster.isPrimary) {
      const fork = (id) => cluster.fork({ OPTIONS: JSON.stringify({ ...${JSON.stringify({ ...sandbox.defaults, ...options })}, id }) });
      const worker = fork('a');
      const [first] = await once(worker, 'message');
      ${between}
      const [second] = await once(fork('b'), 'message');
      console.log(JSON.stringify([first, second]));
    } else {
      // A worker that has disconnected outlives the primary, but not the input that they share.
      process.stdin.resume().on('close', () => process.exit());
      const { startNode } = await import(${JSON.stringify(new URL('../../dist/index.js', import.meta.url).href)});
      const started = startNode(JSON.parse(process.env.OPTIONS));
      process.send(await started.then(({ httpAddr }) => ({ httpAddr }), ({ code }) => ({ code })));
    }`,
  );
  const primary = sandbox.run([program]);
  sandbox.defer(() => primary.child.stdin.end());
  await primary.printed('\n');
  return primary.jsonLines[0];
}

describe.concurrent('under node:cluster', () => {
  test('a worker that disconnects keeps its data directory, control socket and listener', async ({ sandbox }) => {
    const dataDir = join(sandbox.dir, 'data');
    const disconnect = "await once(worker.disconnect(), 'disconnect');";
    const [first, second] = await twoWorkers(sandbox, { ...HTTP, dataDir }, disconnect);

    expect(second).toEqual({ code: 'DATA_DIR_IN_USE' });
    expect(await new Client(dataDir).call('about')).toMatchObject({ id: 'a' });
    expect((await ask(first.httpAddr, '/healthz')).status).toBe(200);
  });

  test('two workers never share a listener', async ({ sandbox }) => {
    const [first, second] = await twoWorkers(sandbox, HTTP, '');
    expect((await ask(first.httpAddr, '/members')).json).toMatchObject([{ id: 'a' }]);
    expect(second.httpAddr).not.toBe(first.httpAddr);
    expect((await ask(second.httpAddr, '/members')).json).toMatchObject([{ id: 'b' }]);
  });
});
