import { expect } from 'vitest';
import { CHAOS, replayCommand } from '../../dist/sim/chaos/catalogue.js';
import { test } from '../support/sandbox.js';

test.for(Object.keys(CHAOS))('the command that replays a seed of %s runs', async (name, { sandbox }) => {
  const [, ...args] = replayCommand(name, 1).split(' ');
  const { code, stdout } = await sandbox.cli([...args, '--json']);
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { scenario: name, seeds: 1, failures: [] }]);
});
