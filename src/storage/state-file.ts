import { join } from 'node:path';
import * as v from 'valibot';
import { isDialable } from '../protocol/core/address.js';
import { ForgeError } from '../protocol/core/errors.js';
import { reasonProblem } from '../protocol/core/limits.js';
import { name, wholeNumber } from '../protocol/core/schemas.js';
import { quote } from '../protocol/core/text.js';
import { BLANK_STATE, type SavedState } from '../protocol/membership/io.js';
import { JsonFile } from './json-file.js';

const peers = v.array(v.object({ id: name, addr: v.pipe(v.string(), v.check(isDialable)) }));
const isSound = (reason: string): boolean => !reasonProblem(reason);
const reason = v.pipe(v.string(), v.check(isSound));
const cordons = v.array(v.object({ id: name, version: wholeNumber, cordoned: v.boolean(), reason }));
const schema = v.object({ cluster: name, id: name, incarnation: wholeNumber, cordons, peers, cordonedPeers: peers });

interface Owner {
  readonly cluster: string;
  readonly id: string;
}

/** state.json: the incarnation, the cordons and the remembered peers. */
export class StateFile {
  readonly #file: JsonFile<Owner & SavedState>;
  readonly #owner: Owner;
  #unwritten: SavedState = BLANK_STATE;
  #nextWrite: Promise<void> | undefined;
  #lastWrite: Promise<void> = Promise.resolve();

  constructor(dataDir: string, { cluster, id }: Owner) {
    const remedy = 'Move it away to start afresh: peers still hold the cordons.';
    this.#file = new JsonFile<Owner & SavedState>(join(dataDir, 'state.json'), schema, remedy);
    this.#owner = { cluster, id };
  }

  async load(): Promise<SavedState> {
    const { cluster, id, ...state } = this.#file.load() ?? { ...this.#owner, ...BLANK_STATE };
    if (cluster === this.#owner.cluster && id === this.#owner.id) return state;
    const theirs = `${quote(id)} of the cluster ${quote(cluster)}`;
    throw new ForgeError(
      'CONFIG_INVALID',
      `${this.#file.path} belongs to ${theirs}. Use that "id" and "cluster", or another "dataDir".`,
    );
  }

  /** Resolves once this state, or a later one, is on disk. It is saved often, so it never blocks the host's thread. */
  save(state: SavedState): Promise<void> {
    this.#unwritten = state;
    this.#nextWrite ??= this.#lastWrite
      .catch(() => undefined)
      .then(() => {
        this.#nextWrite = undefined;
        return this.#file.save({ ...this.#owner, ...this.#unwritten });
      });
    this.#lastWrite = this.#nextWrite;
    return this.#nextWrite;
  }

  /** Resolves once everything saved so far is on disk, trying again if the last write failed. */
  flush(): Promise<void> {
    return this.#lastWrite.catch(() => this.save(this.#unwritten));
  }
}
