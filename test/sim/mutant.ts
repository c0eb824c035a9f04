import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished } from 'vitest';

/** The chaos runs of a copy of the build in which one piece of one file has been replaced. */
export async function mutant(file, original, replacement) {
  // Inside node_modules, so that the copy finds its dependencies and Node loads it as it is.
  mkdirSync('node_modules/.cache', { recursive: true });
  const root = mkdtempSync(resolve('node_modules/.cache/mutant-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ['protocol', 'wire', 'sim'])
    cpSync(join('dist', folder), join(root, folder), { recursive: true });
  writeFileSync(join(root, 'package.json'), '{ "type": "module" }');

  const path = join(root, 'protocol', file);
  const source = readFileSync(path, 'utf8');
  expect(source.split(original), `${file} should hold the original once`).toHaveLength(2);
  writeFileSync(path, source.replace(original, replacement));
  return (await import(join(root, 'sim/chaos/catalogue.js'))).CHAOS;
}

/** Runs seeds from 1 until one ends in a violation that matches. */
export function firstCatch(run, pattern, maxSeeds) {
  for (let seed = 1; seed <= maxSeeds; seed++) {
    const { violation } = run(seed);
    if (violation?.match(pattern)) return violation;
  }
  return `${maxSeeds} seeds found nothing`;
}
