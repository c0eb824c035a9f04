import { MAX_SEEDS } from '../../core/limits.js';
import type { StreamEnd } from '../../core/network.js';
import { quote } from '../../core/text.js';
import type { Context } from '../view/context.js';
import { isLive } from '../view/record.js';

/** What came of the last call to an address. */
interface Contacted {
  readonly id?: string;
  readonly problem?: string;
}

const PROBLEMS: Record<StreamEnd, string | undefined> = {
  refused: 'refused the connection (is a node running there?)',
  rejected: 'hung up without an answer (do both nodes have the same key?)',
  unreachable: 'did not answer (is the address right, and TCP open?)',
  unroutable: 'cannot be reached from the address that this node is bound to (is "bind" on that network?)',
  stalled:
    'has the right key, but its answer never came (is it overloaded, or is the path’s MTU too small for large packets?)',
  closed: undefined,
  reset: undefined,
};

/** A list of seeds: what each name stands for, and what came of calling each address. */
export class Seeds {
  readonly #addrsBySeed: Map<string, readonly string[] | undefined>;
  readonly #contacted = new Map<string, Contacted | undefined>();

  constructor(
    private readonly context: Context,
    seeds: readonly string[],
  ) {
    this.#addrsBySeed = new Map(seeds.map((seed) => [seed, undefined]));
    this.resolve();
  }

  resolve(): void {
    for (const seed of this.#addrsBySeed.keys()) this.context.runtime.perform({ type: 'resolve', seed });
  }

  /** Returns the addresses that are new to this list. */
  resolved(seed: string, addrs: readonly string[]): string[] {
    if (!this.#addrsBySeed.has(seed)) return [];
    this.#addrsBySeed.set(seed, addrs.slice(0, MAX_SEEDS));
    const current = new Set([...this.#addrsBySeed.values()].flatMap((known) => known ?? []));
    const added = [...current].filter((addr) => !this.#contacted.has(addr));
    for (const addr of this.#contacted.keys()) if (!current.has(addr)) this.#contacted.delete(addr);
    for (const addr of added) this.#contacted.set(addr, undefined);
    return added;
  }

  answered(addr: string, id: string): void {
    this.#note(addr, { id });
  }

  wrongCluster(addr: string, cluster: string): void {
    this.#note(addr, { problem: `is in the cluster ${quote(cluster)} (set the same "cluster" on both)` });
  }

  streamEnded(addr: string, end: StreamEnd): void {
    const problem = PROBLEMS[end];
    if (problem) this.#note(addr, { problem });
  }

  /** The addresses that are not known to be this node, or a live member. */
  outsiders(): string[] {
    const { table } = this.context;
    return [...this.#contacted].flatMap(([addr, { id } = {}]) => (id && isLive(table.get(id)) ? [] : addr));
  }

  /** The other nodes that have answered. */
  reached(): string[] {
    const ids = new Set([...this.#contacted.values()].flatMap((contacted) => contacted?.id ?? []));
    return [...ids].filter((id) => id !== this.context.runtime.self.id);
  }

  /** Every name has been looked up, and every address has answered or failed. */
  get isSettled(): boolean {
    return ![...this.#addrsBySeed.values(), ...this.#contacted.values()].includes(undefined);
  }

  problems(): string[] {
    const unresolved = [...this.#addrsBySeed].filter(([, addrs]) => !addrs?.length);
    const ofAddrs = [...this.#contacted].flatMap(([addr, { problem } = { problem: PROBLEMS.unreachable }]) =>
      problem ? `${addr} ${problem}` : [],
    );
    return [...unresolved.map(([seed]) => `${seed} does not resolve`), ...ofAddrs];
  }

  #note(addr: string, contacted: Contacted): void {
    if (this.#contacted.has(addr)) this.#contacted.set(addr, contacted);
  }
}
