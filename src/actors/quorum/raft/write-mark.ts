import { closeSync, constants, fsyncSync, openSync, readFileSync, writeSync } from 'node:fs';
import { checksumOf } from '../../../storage/checksum.js';

const NAME = /^store (\d{10}) write (\d{16})$/;

/** Names one write to one store, always at the same length. */
export function nameWrite(store: number, count: number): string {
  return `store ${String(store).padStart(10, '0')} write ${String(count).padStart(16, '0')}`;
}

export function parseWrite(name: unknown): { store: number; count: number } | undefined {
  const [, store, count] = NAME.exec(String(name)) ?? [];
  return store ? { store: Number(store), count: Number(count) } : undefined;
}

/**
 * The name of a store's last write, kept outside it. No checksum shows that a store has gone back to a state that was
 * once sound, and this does. It is written after each commit and seldom flushed, so it may lag, but never leads.
 */
export class WriteMark {
  #descriptor: number | undefined;

  constructor(private readonly path: string) {}

  /** Nothing if it is missing or damaged, which is no worse than lagging. */
  read(): string | undefined {
    try {
      const [name, checksum] = readFileSync(this.path, 'latin1').split('\n');
      return Number(checksum) === checksumOf(name) ? name : undefined;
    } catch {
      return undefined;
    }
  }

  write(name: string): void {
    this.#descriptor ??= openSync(this.path, constants.O_WRONLY | constants.O_CREAT, 0o600);
    writeSync(this.#descriptor, `${name}\n${String(checksumOf(name)).padStart(10, '0')}\n`, 0);
  }

  flush(): void {
    if (this.#descriptor !== undefined) fsyncSync(this.#descriptor);
  }

  close(): void {
    try {
      this.flush();
    } finally {
      if (this.#descriptor !== undefined) closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
  }
}
