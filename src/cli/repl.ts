import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CompleterResult } from 'node:readline';
import { createInterface, type Interface } from 'node:readline/promises';
import type { Readable } from 'node:stream';
import { inspect } from 'node:util';
import type { Client } from '../api/client.js';
import { ForgeError } from '../protocol/core/errors.js';
import { printable } from '../protocol/core/text.js';
import { paint, print } from './output.js';
import { ReplEngine } from './repl-engine.js';

const HISTORY_SIZE = 1000;
const HELP = `members()            every member, as "node ls --json" shows them
member(id)           one of them
table                the records as they are gossiped, by id, with their reports
cordons()            every cordon, with its version
detector(id?)        gaps, phi and round trip, for one peer or for each that was heard
watchers(id)         who watches a member
cordon(id, reason?)  announces maintenance, and uncordon(id) ends it
self, settings, digest, and _ for the last result

Each line runs in forge-cli, on a fresh copy of the node's state. Only cordon and uncordon change the node.`;

/** Lines run in this process, on snapshots, so no mistake in one can reach the node. */
export async function runRepl(node: Client): Promise<void> {
  const isInteractive = process.stdin.isTTY === true;
  const id = printable((await node.call('about')).id);
  const engine = new ReplEngine();
  const lines = await openEditor(join(node.dataDir, 'repl-history'), isInteractive, (line) =>
    takeScope(node).then(
      (scope) => engine.complete(line, scope),
      () => [[], line],
    ),
  );

  let isOpen = true;
  const ask = (): void => {
    lines.setPrompt(engine.needsMore ? '... ' : `${id}> `);
    if (isOpen) lines.prompt();
  };
  lines.on('close', () => {
    isOpen = false;
  });
  lines.on('SIGINT', () => {
    engine.dropStatement();
    lines.write(null, { ctrl: true, name: 'e' });
    lines.write(null, { ctrl: true, name: 'u' });
    print(paint('dim', '(Ctrl-D or .exit leaves. The node goes on.)'));
    ask();
  });

  if (isInteractive) print(`Attached to the membership actor of ${id}. Type help, or Tab to complete.`);
  ask();
  try {
    for await (const line of lines) {
      if (line.trim() === '.exit') return;
      const scope = await takeScope(node);
      await interruptibly(() => engine.run(line.trim() === '.help' ? 'help' : line, scope));
      ask();
    }
    if (engine.needsMore && !isInteractive)
      throw new ForgeError('INVALID_ARGUMENT', 'The input ended inside a statement. Close its brackets and quotes.');
  } finally {
    lines.close();
    process.stdin.destroy();
    // A timer that a line left behind would keep this process for ever.
    setImmediate(() => process.stdout.write('', () => process.exit()));
  }
}

async function openEditor(
  historyPath: string,
  isInteractive: boolean,
  completer: (line: string) => Promise<CompleterResult>,
): Promise<Interface> {
  const history = (await readFile(historyPath, 'utf8').catch(() => '')).split('\n').filter(Boolean).map(printable);
  const input = isInteractive ? process.stdin : pipedInput();
  const output = isInteractive ? process.stdout : undefined;
  const lines = createInterface({ input, output, history, historySize: HISTORY_SIZE, completer });
  // History is a convenience: a full disk should not end the session.
  lines.on('history', (entries) => writeFile(historyPath, entries.join('\n'), { mode: 0o600 }).catch(() => undefined));
  return lines;
}

/** On Node 24 readline ends a line at U+2028 and U+2029 too. In a string, their escapes mean the same. */
function pipedInput(): Readable {
  return process.stdin.setEncoding('utf8').map((text: string) => text.replace(/[\u2028\u2029]/g, printable));
}

/**
 * A terminal in raw mode sends Ctrl-C as a key, which an endless loop would never read. As a signal,
 * it ends the line or, once that has awaited something and can no longer be stopped, this process.
 */
async function interruptibly(work: () => Promise<void>): Promise<void> {
  if (!process.stdin.isRaw) return work();
  process.stdin.setRawMode(false);
  await work();
  if (!process.stdin.destroyed) process.stdin.setRawMode(true);
}

/** The names that a line can use, over one fresh snapshot of the membership actor. */
async function takeScope(node: Client): Promise<object> {
  const { self, members, records, cordons, detector, watchers, digest, settings } = await node.call('snapshot');
  const watchersById = new Map(watchers);
  return {
    help: { [inspect.custom]: () => HELP },
    self,
    settings,
    digest,
    table: Object.fromEntries(records.map((record) => [record.id, record])),
    members: () => members,
    member: (id: string) => members.find((member) => member.id === id),
    cordons: () => cordons,
    detector: (id?: string) => (id === undefined ? detector : detector.find((peer) => peer.id === id)),
    watchers: (id = self.id) => watchersById.get(id) ?? [],
    cordon: (id: string, reason?: string) => node.call('cordon', { id, reason }),
    uncordon: (id: string) => node.call('uncordon', { id }),
  };
}
