import type { Logger as Pino } from 'pino';
import { printable } from '../protocol/core/text.js';
import type { Logger } from './forge-node.js';

const MAX_UNWRITTEN_BYTES = 1024 * 1024;

const ignore = (): void => undefined;

/** pino's JSON lines on standard output. A full or closed pipe costs lines, and never holds up the node. */
export class Log {
  #logger: Pino | undefined;
  #droppedLines = 0;

  /** With the application's logger, that gets every line, and its own level counts. */
  constructor(private readonly given?: Logger) {}

  get isOn(): boolean {
    return this.given !== undefined || (this.#logger?.level ?? 'silent') !== 'silent';
  }

  /** pino is loaded only when there is something to log. */
  async setLevel(level: string): Promise<void> {
    if (!this.given && !this.#logger && level !== 'silent') {
      const { pino } = await import('pino');
      this.#logger = pino({}, { write: (line) => this.#writeLine(line) });
      process.stdout.off('error', ignore).on('error', ignore);
    }
    if (this.#logger) this.#logger.level = level;
  }

  write(level: 'info' | 'warn' | 'error', event: object): void {
    try {
      (this.given ?? this.#logger)?.[level](event);
    } catch {
      // As when its transport has ended before the node.
    }
  }

  #writeLine(line: string): void {
    if (process.stdout.writableLength > MAX_UNWRITTEN_BYTES) {
      if (this.#droppedLines++ === 0) process.stdout.once('drain', () => this.#reportDropped());
      return;
    }
    process.stdout.write(`${printable(line.trimEnd())}\n`);
  }

  #reportDropped(): void {
    const message = `${this.#droppedLines} log lines were dropped. Read standard output faster.`;
    this.#droppedLines = 0;
    this.write('warn', { event: 'warning', code: 'EVENTS_DROPPED', message });
  }
}
