import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from '../api/client.js';
import { printable } from '../protocol/core/text.js';
import type { MemberAnswer } from '../protocol/messaging/operations.js';
import type { Pair } from './listing.js';
import { paint, show } from './output.js';
import { addPair, durationMs, type NodeFlags, nodeCommand } from './program.js';
import { sortedBy } from './table.js';

interface BroadcastFlags extends NodeFlags {
  readonly tag?: Pair[];
  readonly timeout?: number;
}

export function addMessageCommands(program: Command): void {
  const does = 'send a message to every live member, and print the answers; exit 1 if one is missing';
  const examples = ['broadcast stats', `broadcast drop '"user:42"' --tag role=api`];
  nodeCommand(program, 'broadcast <topic>', does, examples, broadcast)
    .argument('[json]', 'the body', parseBody)
    .option('--tag <key=value>', 'only members with this tag; may be repeated', addPair)
    .option('--timeout <duration>', 'how long to wait for the answers (default: 10s)', durationMs);
}

async function broadcast(node: Client, flags: BroadcastFlags, topic: string, given?: { body: unknown }): Promise<void> {
  const tags = Object.fromEntries(flags.tag ?? []);
  const answers = await node.call('broadcast', { topic, body: given?.body, tags, timeoutMs: flags.timeout });
  show(flags, answers, answersText);
  if (answers.length === 0 || answers.some(({ error }) => error)) process.exitCode = 1;
}

/** Not a table, whose every row would be padded to the longest answer. */
function answersText(answers: readonly MemberAnswer[]): string {
  const width = answers.reduce((widest, { id }) => Math.max(widest, id.length), 0);
  const lines = sortedBy(answers, ({ id }) => id).map(({ id, value, bytes, error }) => {
    const answer = bytes === undefined ? (JSON.stringify(value) ?? 'done') : `bytes in base64: ${bytes}`;
    const text = error ? `${paint('yellow', printable(error.code))}: ${printable(error.message)}` : printable(answer);
    return `${printable(id.padEnd(width))}  ${text}`;
  });
  return lines.join('\n') || 'No live member has these tags. "forge-cli node ls" shows theirs.';
}

/** In an object, since commander takes null for no value. */
function parseBody(text: string): { body: unknown } {
  try {
    return { body: JSON.parse(text) };
  } catch {
    throw new InvalidArgumentError(`It must be JSON. Put text in double quotes, as in '"hello"'.`);
  }
}
