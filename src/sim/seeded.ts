import { uniformFloat32 } from 'pure-rand/distribution/uniformFloat32';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { mix } from '../protocol/core/hash.js';
import type { Random } from '../protocol/core/random.js';

export function seededRandom(seed: number): Random {
  const generator = xoroshiro128plus(mix(seed, 1));
  // Its first draws still resemble the seed.
  generator.jump();
  return () => uniformFloat32(generator) + uniformFloat32(generator) / 2 ** 24;
}

export function between(random: Random, low: number, high: number): number {
  return low + random() * (high - low);
}
