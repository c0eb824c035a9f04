import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { NETWORK_OPERATIONS } from '../../dist/actors/network/operations.js';
import { checking, NODE_OPERATIONS, OPERATIONS } from '../../dist/api/operations.js';
import { MEMBERSHIP_OPERATIONS } from '../../dist/protocol/membership/operations.js';
import { QUORUM_OPERATIONS } from '../../dist/protocol/quorum/operations.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

test('no two owners have an operation of one name', () => {
  const tables = [NODE_OPERATIONS, MEMBERSHIP_OPERATIONS, NETWORK_OPERATIONS, QUORUM_OPERATIONS];
  expect(tables.flatMap(Object.keys)).toEqual(Object.keys(OPERATIONS));
});

test.for([
  ['editTags', { set: { a: 'x'.repeat(600) } }, 'The tags take 601 bytes'],
  ['uncordon', {}, 'The member id is missing.'],
  ['uncordon', { id: undefined }, 'The member id must be text in quotes.'],
  ['recover', true, 'The options must be an object'],
  ['recover', { '': true }, 'The options: "" is not a setting'],
  ['recover', { confrim: true }, 'The options: "confrim" is not a setting: did you mean "confirm"?'],
  ['join', { addrs: [1] }, 'The addresses: "addrs[0]" must be text in quotes.'],
])('a bad input to %s is refused in the caller’s words: case %#', async ([name, input, says]) => {
  await expect(checking(async () => 'called')(name, input)).rejects.toThrow(says);
});

test('a row that has no handler, or cannot cross the wire, does not compile, whoever owns it', async ({ sandbox }) => {
  for (const path of ['src', 'tsconfig.json', 'package.json'])
    cpSync(join(ROOT, path), join(sandbox.dir, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(sandbox.dir, 'node_modules'));
  const rows = [
    ['node', 'api', 'NODE', 'node/handlers.ts'],
    ['membership', 'protocol/membership', 'MEMBERSHIP', 'protocol/membership/handlers.ts'],
    ['network', 'actors/network', 'NETWORK', 'actors/network/actor.ts'],
    ['quorum', 'protocol/quorum', 'QUORUM', 'protocol/quorum/quorum.ts'],
    ['leader', 'protocol/leases', 'LEASE', 'protocol/leases/lease-manager.ts', 'wire/quorum-codec.ts'],
  ];
  for (const [owner, folder, table] of rows) {
    const path = `src/${folder}/operations.ts`;
    const row = `${owner}Row: { owner: '${owner}', input: internal(), result: returns() },`;
    const source = readFileSync(join(sandbox.dir, path), 'utf8').replace(`${table}_OPERATIONS = {`, `$& ${row}`);
    sandbox.write(
      path,
      source.replace(
        'input: internal(), result: returns() },',
        owner === 'node' ? 'input: nothing, result: returns() },' : '$&',
      ),
    );
  }

  const { stdout } = await sandbox.run([join(ROOT, 'node_modules/.bin/tsc'), '--noEmit', '--pretty', 'false']).exited;
  const errors = stdout.split(/^(?=src)/m);
  for (const [owner, , , ...files] of rows)
    for (const file of files)
      expect(errors).toContainEqual(expect.stringMatching(new RegExp(`^src/${file}.*${owner}Row`, 's')));
});
