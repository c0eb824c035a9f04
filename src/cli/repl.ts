import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CompleterResult } from 'node:readline';
import { createInterface } from 'node:readline/promises';
import type { Client } from '../admin/client.js';
import { printable } from '../printable.js';
import { hasColor, paint, print } from './output.js';

const HISTORY_SIZE = 1000;
/** A chain such as `members()[0].tags.`, then the start of a name. */
const COMPLETABLE = /(?:(?<path>[\w$]+(?:\([\w'"-]*\)|\[[\w'"-]+\]|\.[\w$]+)*)\.)?(?<prefix>[\w$]*)$/;

/** Editing, history and Ctrl-C stay in this process. Only whole lines reach the node. */
export async function runRepl(node: Client): Promise<void> {
  const session = randomUUID();
  const historyPath = join(node.dataDir, 'repl-history');
  const isInteractive = process.stdin.isTTY === true;
  const id = printable((await node.call('about')).id);
  const prompt = `${id}> `;
  const history = (await readFile(historyPath, 'utf8').catch(() => '')).split('\n').filter(Boolean);
  const lines = createInterface({
    input: process.stdin,
    output: isInteractive ? process.stdout : undefined,
    history,
    historySize: HISTORY_SIZE,
    completer: (line: string) => complete(node, session, line),
  });

  let code = '';
  let isOpen = true;
  const ask = (): void => {
    lines.setPrompt(code ? '... ' : prompt);
    if (isOpen) lines.prompt();
  };
  lines.on('close', () => {
    isOpen = false;
  });
  // History is a convenience: a full disk should not end the session.
  lines.on('history', (entries) => writeFile(historyPath, entries.join('\n'), { mode: 0o600 }).catch(() => undefined));
  lines.on('SIGINT', () => {
    code = '';
    lines.write(null, { ctrl: true, name: 'e' });
    lines.write(null, { ctrl: true, name: 'u' });
    print(paint('dim', '(Ctrl-D or .exit leaves. The node goes on.)'));
    ask();
  });

  if (isInteractive) print(`Attached to the membership actor of ${id}. Type help, or Tab to complete.`);
  ask();
  try {
    for await (const line of lines) {
      if (line.trim() === '.exit') break;
      code += `${line.trim() === '.help' ? 'help' : line}\n`;
      code = code.trim() && (await evaluate(node, session, code));
      ask();
    }
  } finally {
    lines.close();
    process.stdin.destroy();
  }
}

/** Returns the code if it needs more lines. */
async function evaluate(node: Client, session: string, code: string): Promise<string> {
  const { kind, text } = await node.call('evaluate', session, code, hasColor);
  if (kind === 'incomplete') return code;
  // Line ends and colours are the printer's. Any other control character is the users'.
  const safe = text.replace(/(\n|\p{Cc}\[\d{1,2}m)|./gsu, (character, layout) => layout ?? printable(character));
  print(kind === 'error' ? paint('red', safe) : safe);
  return '';
}

async function complete(node: Client, session: string, line: string): Promise<CompleterResult> {
  const { path = '', prefix = '' } = COMPLETABLE.exec(line.slice(-200))?.groups ?? {};
  const names = await node.call('complete', session, path).catch(() => []);
  return [
    [...new Set(names)].filter((name) => name.startsWith(prefix) && /^[a-z_$][\w$]*$/i.test(name)).sort(),
    prefix,
  ];
}
