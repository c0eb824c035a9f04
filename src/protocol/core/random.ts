/** Uniform in [0, 1). Always passed in, so that a seed replays a whole cluster. */
export type Random = () => number;

export const JITTER = 0.25;

/** A period, give or take the jitter, so that nodes never fall into step. */
export function jitter(random: Random, periodMs: number): number {
  return periodMs * (1 - JITTER + 2 * JITTER * random());
}

/** Exponential backoff with full jitter: anywhere from zero to the doubling ceiling. */
export function backoff(random: Random, failures: number, baseMs: number, capMs: number): number {
  return random() * Math.min(capMs, baseMs * 2 ** failures);
}

export function choose<Item>(random: Random, items: readonly Item[]): Item | undefined {
  return items[Math.floor(random() * items.length)];
}

/** Every item once, in random order. Taking the first few costs only those few. */
export function* shuffled<Item>(random: Random, items: readonly Item[]): Generator<Item> {
  const swapped = new Map<number, number>();
  for (let taken = 0; taken < items.length; taken++) {
    const slot = taken + Math.floor(random() * (items.length - taken));
    yield items[swapped.get(slot) ?? slot] as Item;
    swapped.set(slot, swapped.get(taken) ?? taken);
  }
}

export function sample<Item>(random: Random, items: readonly Item[], count: number): Item[] {
  const taken: Item[] = [];
  for (const item of shuffled(random, items)) if (taken.push(item) === count) break;
  return taken;
}

/** 32 bits, and never zero. */
export function drawId(random: Random): number {
  return 1 + Math.floor(random() * (2 ** 32 - 1));
}
