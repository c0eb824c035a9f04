import { join } from 'node:path';
import * as v from 'valibot';
import { type Failure, ForgeError, failureOf } from '../protocol/core/errors.js';
import { wholeNumber } from '../protocol/core/schemas.js';
import type { QuorumSettings } from '../protocol/quorum/settings.js';
import { successionProblem, type TokenSource } from '../protocol/quorum/succession.js';
import { JsonFile } from './json-file.js';

const schema = v.object({
  // Format 1 also named etcd's own cluster id, which only a leader would know now.
  origin: v.pipe(
    v.string(),
    v.transform((origin) => origin.replace(/^etcd \d+ (?=\d)/, 'etcd ')),
  ),
  generation: wholeNumber,
  maxLeaseTtlMs: v.optional(wholeNumber, 0),
  mark: v.optional(
    v.object({
      generation: wholeNumber,
      group: wholeNumber,
      term: wholeNumber,
      termId: wholeNumber,
      index: wholeNumber,
    }),
  ),
});

/** Remembers in tokens.json which quorum this node's tokens have come from, so that a change of quorum never lowers them unseen. */
export class TokenGuard {
  readonly #file: JsonFile<v.InferOutput<typeof schema>> | undefined;
  #last: TokenSource | undefined;
  #maxLeaseTtlMs = 0;
  #isUnsaved = false;
  #problem: string | undefined;

  constructor(dataDir: string | undefined) {
    const remedy = 'Copy it from another node, or move it away if this node’s quorum has not been replaced.';
    this.#file = dataDir ? new JsonFile(join(dataDir, 'tokens.json'), schema, remedy) : undefined;
  }

  get problem(): string | undefined {
    return this.#problem;
  }

  get last(): TokenSource | undefined {
    return this.#last;
  }

  /** A bad change of quorum is refused at the start, before the new one has been bootstrapped. */
  async load({ backEnd, generation, maxLeaseTtlMs }: QuorumSettings & { backEnd: string }): Promise<void> {
    const last = this.#file?.load();
    this.#maxLeaseTtlMs = maxLeaseTtlMs;
    if (!last) return;
    const problem =
      (!last.origin.startsWith(backEnd) && successionProblem(last, { origin: backEnd, generation })) ||
      (generation > last.generation &&
        maxLeaseTtlMs < last.maxLeaseTtlMs &&
        `A new generation waits "quorum.maxLeaseTtlMs" for the old one's leases, which may last ${last.maxLeaseTtlMs} ms. Set it to that, and lower it once the new quorum grants.`);
    if (problem) throw new ForgeError('CONFIG_INVALID', problem);
    this.#last = last;
    this.#isUnsaved = true;
    this.#save();
  }

  observe(source: TokenSource): void {
    this.#problem = successionProblem(this.#last, source);
    if (this.#problem || (source.generation === this.#last?.generation && !source.mark)) return;
    this.#last = source;
    this.#isUnsaved = true;
    // If it cannot be saved, that is tried again, and reported, before the next token.
    this.refusal();
  }

  /** Call before a token is handed out. It gives the reason not to, if there is one. */
  refusal(): Failure | undefined {
    if (this.#problem) return { code: 'TOKENS_WOULD_FALL', message: this.#problem };
    try {
      return void this.#save();
    } catch (error) {
      return failureOf(error);
    }
  }

  #save(): void {
    if (!this.#last || !this.#isUnsaved) return;
    const { origin, generation, mark } = this.#last;
    this.#file?.saveSync({ origin, generation, maxLeaseTtlMs: this.#maxLeaseTtlMs, mark });
    this.#isUnsaved = false;
  }
}
