import { createServer } from 'node:http';
import { describe, expect } from 'vitest';
import { controlSocketOf, listenAt } from '../../dist/storage/unix-sockets.js';
import { eventually } from '../support/eventually.js';
import { HTTP } from '../support/http.js';
import { dial, hungUp } from '../support/peer.js';
import { expectFailure } from '../support/program.js';
import { test } from '../support/sandbox.js';

/** All that some reader or other takes for the end of a line. */
const NOTE = 'a\u2028b\u2029c\u0085d\ve\ff\rg\nh\x1ei';

describe.concurrent('text with line separators', () => {
  test('stays on its line in the log and in every stream of events', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1, HTTP);
    const streams = [];
    for (const [addr, path] of [
      [controlSocketOf(n1.dataDir), '/v1/events'],
      [n1.httpAddr, '/events'],
    ]) {
      const socket = await dial(sandbox, addr);
      socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
      streams.push(hungUp(socket));
    }
    const events = n1.spawnCli('events', '--json');
    let turn = 0;
    await eventually(async () => {
      await n1.control.call('editTags', { set: { note: NOTE, turn: String(++turn) } });
      expect(events.stdout + events.stderr).not.toBe('');
    });
    const log = await n1.process.end();

    expect(await events.exited).toMatchObject({ code: 0, stderr: '' });
    expect(events.jsonLines[0].tags.note).toBe(NOTE);
    for (const text of [log.stdout, events.stdout, ...(await Promise.all(streams))]) {
      expect(text).toContain('a\\u2028b\\u2029c\\u0085d');
      expect(text).not.toMatch(/[^ -~\r\n]/);
    }
  });

  test('stays in its string when piped into the REPL', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1);
    const repl = n1.spawnCli('repl');
    repl.child.stdin.end("await cordon('n1', 'a\u2028b\u2029c')\n");
    expect(await repl.exited).toMatchObject({ code: 0, stderr: '' });
    expect((await n1.member('n1')).cordonReason).toBe('a\u2028b\u2029c');
  });
});

test('forge-cli events ends, and does not hang, on a line that it cannot read', async ({ sandbox }) => {
  const n1 = await sandbox.daemon({ id: 'n1' }).start();
  await n1.process.end();
  const server = createServer((_, response) => response.write('{"event":\n'));
  sandbox.defer(() => server.close());
  await listenAt(server, controlSocketOf(n1.dataDir));
  expectFailure(await n1.cli('events'), 1, 'NOT_RUNNING', 'Lost the node');
});
