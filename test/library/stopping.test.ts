import { describe, expect } from 'vitest';
import { ask, HTTP } from '../support/http.js';
import { type Sandbox, stall, test } from '../support/sandbox.js';

/** Runs a program that has a `node`, and then stops it. */
function stopAfter(sandbox: Sandbox, source: string, options = {}) {
  return sandbox.script(`
    import { startNode } from 'forge-cluster';
    const options = ${JSON.stringify({ ...sandbox.defaults, id: 'a', ...options })};
    const node = await startNode(options);
    ${source}
    await node.stop();`).exited;
}

describe.concurrent('while a node stops', () => {
  test('its listeners still read the view, up to the end', async ({ sandbox }) => {
    const exit = await stopAfter(
      sandbox,
      `node.on('member', ({ status }) => {
        console.log(status, node.pick('k').length);
        node.members().then(([{ id }]) => status === 'DEAD' && console.log(id));
      });
      node.on('stopped', () => console.log('stopped', node.pick('k').length));
      process.on('exit', () => { try { node.pick('k'); } catch ({ code }) { console.log(code); } });`,
    );
    expect(exit).toEqual({ code: 0, stdout: 'ALIVE 1\nDEAD 0\na\nstopped 0\nSTOPPED\n', stderr: '' });
  });

  test('so do those of its leases', async ({ sandbox }) => {
    const exit = await stopAfter(
      sandbox,
      `const { signal } = await node.acquireLease('job');
      signal.addEventListener('abort', () => console.log(node.pick('k')[0].id));`,
      { dataDir: sandbox.dir, quorum: { voters: ['a'] } },
    );
    expect(exit).toEqual({ code: 0, stdout: 'a\n', stderr: '' });
  });

  test('a listener’s call that the stop refuses or cuts short is no fault', async ({ sandbox }) => {
    const exit = await stopAfter(
      sandbox,
      `for (const call of [() => node.setReady(true), () => node.explain('a'), () => node.doctor(), () => node.joined()]) {
        node.on('event', call);
      }
      await new Promise((resolve) => node.once('member', resolve));`,
    );
    expect(exit).toEqual({ code: 0, stdout: '', stderr: '' });
  });

  test('nor is it when the node has to stop', async ({ sandbox }) => {
    const exit = await stopAfter(
      sandbox,
      `const twin = await startNode({ ...options, seeds: [node.addr] });
      twin.on('member', () => twin.joined());
      console.log((await new Promise((resolve) => twin.on('stopped', resolve))).code);`,
    );
    expect(exit).toEqual({ code: 0, stdout: 'DUPLICATE_ID\n', stderr: '' });
  });

  test('it does not pass for ready', async ({ sandbox }) => {
    const node = await sandbox.node({ ...HTTP, id: 'a' });
    const goodbye = stall(node, 'sayGoodbye');
    const answer = ask(node.httpAddr, '/readyz');
    await node.stop();
    expect(await answer).toMatchObject({ status: 503, json: { code: 'STOPPED' } });
    expect(goodbye).toHaveBeenCalled();
  });
});
