import * as v from 'valibot';
import { ENDINGS } from '../protocol/leases/history.js';
import { KINDS, type Traits } from '../protocol/leases/operations.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { Change } from '../protocol/raft/stored.js';

/** A schema for each field, optional or not. With one missing, or of the wrong type, the code does not compile. */
type FieldsOf<Value> = { readonly [Key in keyof Value & string]-?: v.GenericSchema<unknown, Value[Key]> };

export type FieldsOfEach<Union extends { readonly type: string }> = {
  readonly [Case in Union as Case['type']]: FieldsOf<Omit<Case, 'type'>>;
};

/** For a type with optional fields. `v.object` would compile without one, and drop it from every message. */
export const objectOf = <Value>(fields: FieldsOf<Value>): v.GenericSchema<unknown, Value> =>
  v.object(fields as v.ObjectEntries) as never;

/** As `v.variant`, but it looks the case up, where that would try each in turn. */
export function tagged<Union extends { readonly type: string }>(
  cases: FieldsOfEach<Union>,
): v.GenericSchema<unknown, Union> {
  const entries = Object.entries<v.ObjectEntries>(cases as never);
  const schemas = new Map(entries.map(([type, fields]) => [type, v.object({ type: v.literal(type), ...fields })]));
  return v.lazy((input) => schemas.get((input as Union | undefined)?.type as string) ?? v.never()) as never;
}

/** One step, where a pipe of checks would be four for every number in every message. */
export const count = v.custom<number>((value) => Number.isSafeInteger(value) && (value as number) >= 0);
export const text = v.string();
export const flag = v.boolean();
export const voters = v.array(v.object({ id: text, store: count }));
/** Format 1 of the store lacks it. */
const added = v.optional(count, 0);
export const number = v.custom<number>(Number.isFinite);
export const traits = v.optional(
  objectOf<Traits>({
    kind: v.optional(v.picklist(KINDS)),
    releaseOnCrash: v.optional(flag),
    count: v.optional(count),
    weight: v.optional(number),
  }),
);
const atMs = v.optional(number, 0);
const ending = v.picklist(ENDINGS);
export const pastHolders = v.array(
  v.object({ holder: text, token: count, sinceMs: number, untilMs: number, reason: ending }),
);
export const place = {
  group: text,
  version: count,
  seat: count,
  holder: text,
  token: count,
  isMoving: flag,
  shards: v.array(count),
};

/** What an entry holds, on the wire and on disk alike. */
export const change = tagged<Change<LogCommand>>({
  noop: {},
  voters: { voters, featureLevel: added },
  grant: { name: text, holder: text, boot: added, claim: text, ttlMs: count, traits, token: count, atMs },
  release: { name: text, token: count, reason: v.optional(ending, 'released'), atMs },
  revoke: { name: text, token: count },
  past: { name: text, isJob: flag, holders: pastHolders },
  quiet: { tokens: v.array(count), isQuiet: flag },
  embargo: { isOn: flag, waitMs: added, maxTtlMs: added },
  roster: { admit: v.array(text), evict: v.array(text), epoch: count },
  group: { name: text, count, epoch: count, balanceAfterMs: count },
  place,
  schedule: {
    name: text,
    spent: v.array(v.tuple([number, number])),
    lastMs: number,
    token: count,
    lease: count,
    runs: count,
    checkedMs: number,
    neededUntilMs: number,
  },
});

export const entries = v.array(v.object({ term: count, change }));
