import { expect } from 'vitest';
import { targetsOf } from '../../dist/api/http/targets.js';
import { ask, HTTP } from '../support/http.js';
import { test } from '../support/sandbox.js';

test('/targets lists the live members that have the tags, for Prometheus', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'a' });
  const join = (id, tags) => sandbox.node({ id, tags, seeds: [node.addr] });
  const [, gone] = await Promise.all([join('b', { role: 'api', 'app.io/x': 'a=b' }), join('c', { role: 'api' })]);
  const targets = async (query) => (await ask(node.httpAddr, `/targets${query}`)).json;
  await expect.poll(() => targets('?tag=role=api')).toHaveLength(2);
  expect((await targets(''))[0].targets).toEqual([node.httpAddr]);
  expect(await targets('?tag=role=api&tag=app.io/x=a=b')).toHaveLength(1);

  await gone.stop();
  const labels = { id: 'b', status: 'ALIVE', cordoned: 'false', ready: 'true', tag_role: 'api', tag_app_io_x: 'a=b' };
  await expect
    .poll(() => targets('?tag=role=api&port=9100'))
    .toEqual([
      {
        targets: ['127.0.0.1:9100'],
        labels: Object.fromEntries(Object.entries(labels).map(([name, value]) => [`__meta_forge_${name}`, value])),
      },
    ]);
  for (const query of ['?port=0', '?port=http', '?tag=api', '?tags=role=api'])
    expect(await ask(node.httpAddr, `/targets${query}`)).toMatchObject({
      status: 400,
      json: { code: 'INVALID_ARGUMENT' },
    });
});

test('an IPv6 target has brackets', () => {
  const member = { id: 'a', addr: '[fd77::2]:7946', status: 'ALIVE', tags: {} };
  expect(targetsOf([member], new URLSearchParams(), 7980)[0].targets).toEqual(['[fd77::2]:7980']);
});
