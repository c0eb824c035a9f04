import { expect, test } from 'vitest';
import { Observer } from '../../dist/api/http/observer.js';
import { DEFAULT_SETTINGS } from '../../dist/protocol/membership/view/settings.js';

test('a reading that was refused while the node started is not served once it runs', async () => {
  const node = { isRunning: false, call: async () => [], subscribe: () => () => undefined };
  const observer = new Observer(node, { membership: DEFAULT_SETTINGS });
  await expect(observer.members()).rejects.toMatchObject({ code: 'NOT_RUNNING' });
  node.isRunning = true;
  expect(await observer.members()).toEqual([]);
});
