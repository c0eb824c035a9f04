import { createRequire } from 'node:module';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import parseDuration from 'ms';
import { Client } from '../api/client.js';
import { dataDirIn, readSource } from '../config/source.js';
import { ForgeError } from '../protocol/core/errors.js';
import type { Pair } from './listing.js';
import { reportFailure } from './output.js';

const MAX_DURATION_MS = 366 * 86_400_000;

export interface NodeFlags {
  readonly config?: string;
  readonly json?: boolean;
}

export function newProgram(name: string, description: string): Command {
  const { version } = createRequire(import.meta.url)('../../package.json');
  return new Command(name)
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => undefined });
}

export function configOption(): Option {
  return new Option('-c, --config <file>', "the node's config file (default: FORGE_CONFIG, or else node.json)");
}

/** Reads an option's value. */
export function durationMs(text: string): number {
  // A bare number could be seconds or milliseconds.
  const ms = /\d\s*[a-z]+$/i.test(text) ? parseDuration(text as '1s') : undefined;
  if (ms === undefined) throw new InvalidArgumentError('Give it with a unit, such as 500ms, 5s or 1m.');
  if (ms < 0 || ms > MAX_DURATION_MS) throw new InvalidArgumentError('It cannot be negative, or over a year.');
  return Math.round(ms);
}

export function addPair(text: string, earlier: Pair[] = []): Pair[] {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Write it as key=value.');
  return [...earlier, [text.slice(0, split), text.slice(split + 1)]];
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  forge-cli ${example}`).join('\n')}`);
}

export function withNodeFlags(command: Command): Command {
  return command.addOption(configOption()).option('--json', 'print JSON');
}

/** A command that talks to a running node. Its examples are what follows `forge-cli`. */
export function nodeCommand<Flags extends NodeFlags, Arguments extends unknown[]>(
  parent: Command,
  usage: string,
  description: string,
  examples: string[],
  act: (node: Client, flags: Flags, ...given: Arguments) => Promise<void>,
): Command {
  const command = withExamples(withNodeFlags(parent.command(usage).description(description)), ...examples);
  return command.action(() =>
    withNode(command.opts<Flags>(), (node) => act(node, command.opts(), ...(command.processedArgs as Arguments))),
  );
}

/** Only when no node is there is the file checked, since a mistake in it may be why. */
export async function withNode<Result>({ config }: NodeFlags, use: (node: Client) => Promise<Result>): Promise<Result> {
  const source = readSource(config);
  try {
    return await use(new Client(dataDirIn(source)));
  } catch (error) {
    if (error instanceof ForgeError && error.code === 'NOT_RUNNING')
      (await import('../config/config.js')).resolveConfig(source);
    throw error;
  }
}

export async function run(program: Command): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError)) reportFailure(error);
    else if (error.exitCode === 0) return;
    else if (error.code === 'commander.help') process.exitCode = 2;
    else reportFailure(new ForgeError('INVALID_ARGUMENT', `${usageProblem(error)} See --help.`));
  }
}

function usageProblem({ message }: CommanderError): string {
  return message
    .replace(/^error: /, '')
    .replaceAll('\n', ' ')
    .replace(/('[^']{140})[^']+'/g, "$1…'")
    .replace(/(?<![.)])$/, '.');
}
