import { join } from 'node:path';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { expect } from 'vitest';
import { connect, startNode } from '../../dist/index.js';
import { ask, HTTP } from '../support/http.js';
import { test } from '../support/sandbox.js';

async function start(sandbox, options) {
  const node = await startNode({ ...sandbox.defaults, id: 'a', ...options });
  sandbox.defer(() => node.stop());
  return node;
}

test('events go to the application’s logger, at its level and with its bindings', async ({ sandbox }) => {
  const lines = [];
  const logger = pino({}, { write: (line) => lines.push(JSON.parse(line)) }).child({ service: 'shop' });
  const node = await start(sandbox, { logger });
  expect(await node.reload()).toEqual({ changed: [], needRestart: [] });
  expect(lines[0]).toMatchObject({ event: 'ready', id: 'a', service: 'shop' });
  logger.level = 'error';
  await node.stop();
  expect(lines.map(({ event }) => event)).not.toContain('stopped');
});

test('a logger that throws does the node no harm', async ({ sandbox }) => {
  const fail = () => {
    throw new Error('the worker has exited');
  };
  const node = await start(sandbox, { logger: { info: fail, warn: fail, error: fail } });
  await node.setTags({ zone: 'a' });
  expect(node.pick('key', 1, { tags: { zone: 'a' } })).toHaveLength(1);
});

test('the application’s registry has the metrics beside its own, until the node stops', async ({ sandbox }) => {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const quorum = { voters: ['a'] };
  const node = await start(sandbox, { registry, quorum, dataDir: join(sandbox.dir, 'a') });
  await node.acquireLease('job');
  await expect.poll(() => registry.metrics()).toContain('forge_quorum_quorate 1');
  expect(await registry.metrics()).toMatch(/nodejs_version_info.*forge_lease_events_total\{reason="granted"\} 1/s);

  const second = start(sandbox, { registry, id: 'b' });
  await expect(second).rejects.toMatchObject({
    code: 'CONFIG_INVALID',
    message: expect.stringContaining('of its own'),
  });
  expect(await registry.metrics()).toContain('forge_node_info{id="a"');
  await node.stop();
  expect(await registry.metrics()).not.toContain('forge_');
});

test('an OpenMetrics registry leaves the names at /metrics as they are', async ({ sandbox }) => {
  const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
  const node = await start(sandbox, { ...HTTP, registry });
  expect(await registry.metrics()).toContain('# TYPE forge_sent_bytes counter');
  expect((await ask(node.httpAddr, '/metrics')).body).toContain('# TYPE forge_sent_bytes_total counter');
  await node.stop();
  expect(await registry.metrics()).not.toContain('forge_');
});

test.for([{ logger: 'debug' }, { registry: {} }])('%j is refused', async (options, { sandbox }) => {
  await expect(start(sandbox, options)).rejects.toMatchObject({ code: 'CONFIG_INVALID' });
});

test('readiness() gives the answer of /readyz, through connect too, and never rejects', async ({ sandbox }) => {
  const dataDir = join(sandbox.dir, 'a');
  const node = await start(sandbox, { ...HTTP, dataDir });
  await using client = await connect({ dataDir });
  await expect.poll(node.readiness).toEqual({ ready: true, reasons: [] });
  await node.cordon('a');
  const readiness = await client.readiness();
  expect(readiness).toMatchObject({ ready: false, reasons: [{ code: 'CORDONED' }] });
  await expect.poll(async () => (await ask(node.httpAddr, '/readyz')).json).toEqual(readiness);
  await node.stop();
  expect(await node.readiness()).toMatchObject({ ready: false, reasons: [{ code: 'STOPPED' }] });
});
