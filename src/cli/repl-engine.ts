import { Console } from 'node:console';
import type { CompleterResult } from 'node:readline';
import { type REPLEval, start } from 'node:repl';
import { PassThrough, Writable } from 'node:stream';
import { inspect, types } from 'node:util';
import { ForgeError } from '../protocol/core/errors.js';
import { printable } from '../protocol/core/text.js';
import { hasColor, paint } from './output.js';

const LAYOUT = { depth: 4, breakLength: 100 };

const printableConsole = new Console(
  new Writable({
    write(text, _, done) {
      process.stdout.write(printableLines(String(text)));
      done();
    },
  }),
);

/**
 * Node's REPL, fed one line at a time. Left to read for itself, it starts on the next piped or pasted line
 * while the last is still awaited.
 */
export class ReplEngine {
  readonly #server = start({
    input: new PassThrough(),
    output: process.stdout,
    terminal: false,
    prompt: '',
    breakEvalOnSigint: true,
    writer: render,
  });
  #lineEnded = (): void => undefined;

  constructor() {
    // It asks for a line when it has done with the last, well or badly.
    this.#server.prompt = () => this.#lineEnded();
    Object.assign(this.#server, { eval: awaitingResults(this.#server.eval) });
  }

  /** The lines so far are only the start of a statement. */
  get needsMore(): boolean {
    return this.#server.getPrompt() !== '';
  }

  /** Runs the line, and prints its result. */
  run(line: string, scope: object): Promise<void> {
    this.#enter(scope);
    return new Promise((resolve) => {
      this.#lineEnded = resolve;
      this.#server.write(`${line}\n`);
    });
  }

  complete(line: string, scope: object): Promise<CompleterResult> {
    this.#enter(scope);
    return new Promise((resolve) => {
      this.#server.completer(line, (_, [names, start] = [[], line]) =>
        resolve([names.filter((name) => name === printable(name)), start]),
      );
    });
  }

  dropStatement(): void {
    this.#server.clearBufferedCommand();
    this.#server.displayPrompt();
  }

  #enter(scope: object): void {
    Object.assign(this.#server.context, scope, { console: printableConsole });
  }
}

/** A line that gives a promise shows what it settles to, so `cordon('n2')` needs no `await`. */
function awaitingResults(evaluate: REPLEval): REPLEval {
  return function (code, context, file, done) {
    evaluate.call(this, code, context, file, (...outcome) => {
      const [, result] = outcome;
      if (!types.isPromise(result)) return done(...outcome);
      result.then(
        (value) => done(null, value),
        (error) => done(error || new Error(`Rejected with ${error}`), undefined),
      );
    });
  };
}

function render(value: unknown): string {
  try {
    if (value instanceof ForgeError) return paint('red', printable(`${value.code}: ${value.message}`));
    if (types.isNativeError(value)) return paint('red', printable(String(value)));
    const plain = inspect(value, LAYOUT);
    const safe = printableLines(plain);
    // Once coloured, users' escapes could not be told from ours.
    return hasColor && safe === plain ? inspect(value, { ...LAYOUT, colors: true }) : safe;
  } catch {
    return '[a value that throws when it is shown]';
  }
}

function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}
