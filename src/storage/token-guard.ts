import { join } from 'node:path';
import * as v from 'valibot';
import { wholeNumber } from '../config/fields.js';
import type { QuorumConfig } from '../config/quorum.js';
import { ForgeError } from '../protocol/errors.js';
import { successionProblem, type TokenSource } from '../protocol/quorum/succession.js';
import { JsonFile } from './json-file.js';

const schema = v.object({ origin: v.string(), generation: wholeNumber });

/** Remembers in tokens.json which quorum this node's tokens have come from, so that a change of quorum never lowers them unseen. */
export class TokenGuard {
  readonly #file: JsonFile<TokenSource> | undefined;
  #last: TokenSource | undefined;
  #problem: string | undefined;

  constructor(dataDir: string | undefined) {
    const mend = 'Restore it, or move it away if this node’s quorum has not been replaced.';
    this.#file = dataDir ? new JsonFile(join(dataDir, 'tokens.json'), 1, schema, mend) : undefined;
  }

  get problem(): string | undefined {
    return this.#problem;
  }

  /** A change of back end is refused at the start, before the new one has been founded in too low a generation. */
  async load({ backEnd, generation }: QuorumConfig): Promise<void> {
    this.#last = await this.#file?.load();
    const problem =
      !this.#last?.origin.startsWith(backEnd) && successionProblem(this.#last, { origin: backEnd, generation });
    if (problem) throw new ForgeError('CONFIG_INVALID', problem);
  }

  observe(source: TokenSource): void {
    this.#problem = successionProblem(this.#last, source);
    if (this.#problem || source.generation === this.#last?.generation) return;
    this.#last = source;
    // A failure is tried again, and reported, by the next `permit`.
    this.#file?.save(source).catch(() => undefined);
  }

  /** Call before a token is handed out. */
  async permit(): Promise<void> {
    if (this.#problem) throw new ForgeError('TOKENS_WOULD_FALL', this.#problem);
    await this.#file?.flush();
  }
}
