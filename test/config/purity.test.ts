import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

const IMPURE = {
  'node-import.ts': "export { readFile } from 'node:fs';",
  'package-import.ts': "export { pino } from 'pino';",
  'wall-clock.ts': 'export const now = Date.now();',
  'monotonic-clock.ts': 'export const now = performance.now();',
  'membership/timer.ts': 'setTimeout(() => undefined);',
};
const PURE = {
  'sibling-import.ts': "export { quote } from './text.js';",
  'membership/parent-import.ts': "export { quote } from '../text.js';",
};

test('the linter keeps I/O and clocks out of the protocol', async ({ sandbox }) => {
  mkdirSync(join(sandbox.dir, 'src/protocol/membership'), { recursive: true });
  for (const name of ['biome.json', '.gitignore']) copyFileSync(join(ROOT, name), join(sandbox.dir, name));
  for (const [name, code] of Object.entries({ ...IMPURE, ...PURE })) sandbox.write(`src/protocol/${name}`, `${code}\n`);

  const biome = join(ROOT, 'node_modules/@biomejs/biome/bin/biome');
  const { stdout } = await sandbox.run([biome, 'lint', '--reporter=github', 'src']).exited;
  const rejected = stdout.matchAll(/^::error title=\S+\/no(?:Restricted|Nodejs)\w+,file=\S*src\/protocol\/([^,]+)/gm);
  expect(new Set(Array.from(rejected, ([, name]) => name))).toEqual(new Set(Object.keys(IMPURE)));
});
