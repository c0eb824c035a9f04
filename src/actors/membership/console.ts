import { inspect } from 'node:util';
import { type Context, createContext, runInContext } from 'node:vm';
import type { Membership } from '../../protocol/membership/membership.js';

/** Under what the protocol counts as a stall, so that an endless loop costs the node nothing. */
const TIME_LIMIT_MS = 200;
const MAX_OUTPUT_CHARS = 64 * 1024;

const HELP = `members()      every member, as "node ls --json" shows them
member(id)     one of them
table          the records as they are gossiped, by id, with their reports
cordons()      every cordon, with its version
detector()     gaps, phi and round trip for each peer that was heard; detector(id) for one
watchers(id)   who watches a member
self, settings, digest, and _ for the last result

Each gives a fresh copy, so nothing here can change the node. A line may run for ${TIME_LIMIT_MS} ms.
It shares the node's memory, and one huge allocation, such as Array(1e9).fill(0), cannot be cut short.`;

export interface Evaluation {
  readonly kind: 'value' | 'error' | 'incomplete';
  readonly text: string;
}

// A rejected promise of the operator's is not ours, and must not end this thread. Only `import()` makes one in our realm.
process.on('unhandledRejection', (reason, promise) => {
  const isOurs = promise instanceof Promise && reason instanceof Error;
  if (isOurs && !(reason as NodeJS.ErrnoException).code?.startsWith('ERR_VM_DYNAMIC_IMPORT')) throw reason;
});

/** The REPL's side inside the membership actor: it runs an operator's lines between two messages, on copies of the state. */
export class Console {
  readonly #context: Context;

  constructor(membership: Membership, selfId: string, settings: unknown) {
    const copy = structuredClone;
    const members = (): { id: string }[] => copy(membership.members(performance.now()));
    const scope = {
      help: { [inspect.custom]: () => HELP },
      members,
      member: (id: string) => members().find((member) => member.id === id),
      cordons: () => copy(membership.table.cordons()),
      watchers: (id = selfId) => membership.table.watchersOf(id).map((watcher) => watcher.id),
      detector: (id?: string) => {
        const figures = membership.detectorFigures(performance.now());
        return id === undefined ? figures : figures.find((peer) => peer.id === id);
      },
      settings: copy(settings),
      console: { log: (...values: unknown[]) => values },
      get table() {
        return Object.fromEntries(copy(membership.table.records()).map((record) => [record.id, record]));
      },
      get self() {
        return copy(membership.table.get(selfId));
      },
      get digest() {
        return membership.table.digest;
      },
    };
    this.#context = createContext(scope, { microtaskMode: 'afterEvaluate' });
  }

  evaluate(code: string, colors: boolean): Evaluation {
    try {
      this.#context._ = run(code, this.#context);
      return { kind: 'value', text: show(this.#context._, colors) };
    } catch (error) {
      const text = describe(error);
      return { kind: text === 'SyntaxError: Unexpected end of input' ? 'incomplete' : 'error', text };
    }
  }

  /** The names that can follow `path` and a dot, or the global ones if it is empty. */
  complete(path: string): string[] {
    const listNames = `(() => {
      const names = [];
      for (let o = Object(${path || 'globalThis'}); o && Object.getPrototypeOf(o); o = Object.getPrototypeOf(o)) {
        names.push(...Object.getOwnPropertyNames(o));
      }
      return JSON.stringify(names.slice(0, 1000));
    })()`;
    try {
      return JSON.parse(run(listNames, this.#context) as string);
    } catch {
      return [];
    }
  }
}

function run(code: string, context: Context): unknown {
  return runInContext(code, context, { timeout: TIME_LIMIT_MS, filename: 'repl', displayErrors: false });
}

const scratch = createContext();

/** Printing can run the operator's code too, in a getter or a `toString`. */
function withinLimit(render: () => string): string {
  scratch.render = render;
  return (run('render()', scratch) as string).slice(0, MAX_OUTPUT_CHARS);
}

function show(value: unknown, colors: boolean): string {
  return withinLimit(() => inspect(value, { colors, depth: 4, breakLength: 100 }));
}

function describe(error: unknown): string {
  try {
    return withinLimit(() => String(error));
  } catch {
    return 'Something was thrown that cannot be shown';
  }
}
