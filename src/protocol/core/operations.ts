import type { GenericSchema, InferOutput } from 'valibot';
import { ForgeError, failureOf, type Outcome } from './errors.js';

/** Who carries an operation out. A call for the `leader` goes through this node's quorum actor. */
export type OperationOwner = 'node' | 'membership' | 'network' | 'quorum' | 'leader';

/** One row of the table of operations. Each feature declares its rows, and `api/operations.ts` joins them. */
export interface Operation {
  readonly owner: OperationOwner;
  /** For openapi.json. A row that has one is on the socket. */
  readonly summary?: string;
  readonly input: GenericSchema<unknown, object>;
  /** Only its type counts. */
  readonly result: unknown;
  /** It is answered once state.json has the change. */
  readonly isDurable?: true;
  /** Its result is withheld if this node has seen higher tokens from another quorum. */
  readonly grantsToken?: true;
  /** It changes nothing, so its outcome is never in doubt, and GET may ask for it. */
  readonly isReading?: true;
  /** It lasts as long as its caller says, and ends when that hangs up. */
  readonly mayWait?: true;
  /** On the socket, in place of the default. */
  readonly maxConcurrent?: number;
}

export type Operations = Record<string, Operation>;

export type InputOf<Row extends Operation> = Readonly<InferOutput<Row['input']>>;

type NamesOf<Table extends Operations, By> = {
  [Name in keyof Table]: Table[Name]['owner'] extends By ? Name : never;
}[keyof Table];

/** A call as plain data: the operation's name beside its input. */
export type CallOf<Table extends Operations, By = OperationOwner> = {
  [Name in keyof Table]: { readonly type: Name } & InputOf<Table[Name]>;
}[NamesOf<Table, By>];

export type Reply<Result = unknown> = (outcome: Outcome<Result>) => void;

/** What a handler returns when its result is not ready. The protocol has no promises, so that it runs on virtual time. */
export type Deferred<Result> = (reply: Reply<Result>) => void;

/** One handler for each row of that owner: with one missing, or giving the wrong result, the code does not compile. */
export type Handlers<Table extends Operations, By, Origin = void> = {
  readonly [Name in NamesOf<Table, By>]: (
    input: InputOf<Table[Name]>,
    origin: Origin,
  ) => Table[Name]['result'] | Deferred<Table[Name]['result']>;
};

/** The same, outside the protocol. */
export type AsyncHandlers<Table extends Operations, By> = {
  readonly [Name in NamesOf<Table, By>]: (
    input: InputOf<Table[Name]>,
    hungUp: AbortSignal | undefined,
  ) => Table[Name]['result'] | Promise<Table[Name]['result']>;
};

/** One handler for each kind of input or message, so that a new kind cannot be forgotten. */
export type Cases<Union extends { readonly type: string }, Origin = void> = {
  readonly [Type in Union['type']]: (value: Union & { readonly type: Type }, origin: Origin) => unknown;
};

/** The one cast that tables of handlers need: TypeScript cannot see that a call's type picks the handler for it. */
export function handle<Call extends { readonly type: string }>(
  handlers: Record<Call['type'], unknown>,
  call: Call,
  origin?: unknown,
): unknown {
  return (handlers[call.type as Call['type']] as (call: Call, origin: unknown) => unknown)(call, origin);
}

/** Runs a handler in the protocol. A `ForgeError` is the caller's answer, and any other is a bug that ends the actor. */
export function dispatch<Call extends { readonly type: string }>(
  handlers: Record<Call['type'], unknown>,
  call: Call,
  reply: Reply,
  origin?: unknown,
): void {
  answerWith(() => handle(handlers, call, origin), reply);
}

/** The same, for the rest of a handler that has had to wait. */
export function answerWith(decide: () => unknown, reply: Reply): void {
  try {
    const value = decide();
    if (typeof value === 'function') value(reply);
    else reply({ value });
  } catch (error) {
    if (!(error instanceof ForgeError)) throw error;
    reply({ failure: failureOf(error) });
  }
}
