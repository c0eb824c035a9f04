import { join } from 'node:path';
import * as v from 'valibot';
import { name, wholeNumber } from '../config/fields.js';
import { isDialable } from '../protocol/address.js';
import { ForgeError } from '../protocol/errors.js';
import { reasonProblem } from '../protocol/limits.js';
import { BLANK_STATE, type SavedState } from '../protocol/membership/io.js';
import { quote } from '../protocol/text.js';
import { JsonFile } from './json-file.js';

const FORMAT_VERSION = 1;

const peers = v.array(v.object({ id: name, addr: v.pipe(v.string(), v.check(isDialable)) }));
const schema = v.object({
  cluster: name,
  id: name,
  incarnation: wholeNumber,
  cordons: v.array(
    v.object({
      id: name,
      version: wholeNumber,
      cordoned: v.boolean(),
      reason: v.pipe(
        v.string(),
        v.check((text) => !reasonProblem(text)),
      ),
    }),
  ),
  peers,
  cordonedPeers: peers,
});

interface Owner {
  readonly cluster: string;
  readonly id: string;
}

/** state.json: the incarnation, the cordons and the remembered peers. */
export class StateFile {
  readonly #file: JsonFile<Owner & SavedState>;
  readonly #owner: Owner;

  constructor(dataDir: string, { cluster, id }: Owner) {
    const mend = 'Restore it, or move it away to start afresh: peers still hold the cordons.';
    this.#file = new JsonFile<Owner & SavedState>(join(dataDir, 'state.json'), FORMAT_VERSION, schema, mend);
    this.#owner = { cluster, id };
  }

  async load(): Promise<SavedState> {
    const { cluster, id, ...state } = (await this.#file.load()) ?? { ...this.#owner, ...BLANK_STATE };
    if (cluster === this.#owner.cluster && id === this.#owner.id) return state;
    const theirs = `${quote(id)} of the cluster ${quote(cluster)}`;
    throw new ForgeError(
      'CONFIG_INVALID',
      `${this.#file.path} belongs to ${theirs}. Use that "id" and "cluster", or another "dataDir".`,
    );
  }

  save(state: SavedState): Promise<void> {
    return this.#file.save({ ...this.#owner, ...state });
  }

  flush(): Promise<void> {
    return this.#file.flush();
  }
}
