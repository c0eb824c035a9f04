// Makes one file of what `connect` loads. Node takes twice the time and memory over it as ninety modules.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { build } from 'rolldown';

const ENTRY = 'dist/node/connect.js';
/** Left out, so that there is one `ForgeError` for `instanceof`. */
const SHARED = resolve('dist/protocol/core/errors.js');

function licencesOf({ moduleIds }) {
  const packages = new Set(moduleIds.flatMap((id) => id.match(/^.*\/node_modules\/[^/]+/) ?? []));
  const licenceIn = (dir) =>
    readFileSync(
      join(
        dir,
        readdirSync(dir).find((name) => /^licen[cs]e/i.test(name)),
      ),
      'utf8',
    );
  return Array.from(packages, (dir) => `/*! ${basename(dir)}\n\n${licenceIn(dir)}*/`).join('\n');
}

await build({
  input: ENTRY,
  platform: 'node',
  external: (id, _, isResolved) => isResolved && id === SHARED,
  output: { file: ENTRY, footer: licencesOf },
});
