/** Uniform in [0, 1). Always passed in, so that a seed replays a whole cluster. */
export type Random = () => number;

/** A period, ±25%, so that nodes never fall into step. */
export function jitter(random: Random, periodMs: number): number {
  return periodMs * (0.75 + random() / 2);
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

/** 32 bits, and never zero. */
export function drawId(random: Random): number {
  return 1 + Math.floor(random() * (2 ** 32 - 1));
}
