// Makes one file of what `connect` loads. Node takes twice the time and memory over it as ninety modules.
import { resolve } from 'node:path';
import { build } from 'rolldown';

const ENTRY = 'dist/node/connect.js';
/** Left out, so that there is one `ForgeError` for `instanceof`. */
const SHARED = resolve('dist/protocol/core/errors.js');

await build({
  input: ENTRY,
  platform: 'node',
  external: (id, _, isResolved) => (isResolved ? id === SHARED : !id.startsWith('.') && !id.endsWith(ENTRY)),
  output: { file: ENTRY },
});
