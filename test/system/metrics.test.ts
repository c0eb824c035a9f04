import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ask, crowd, HTTP } from '../support/http.js';
import { scriptedPeer } from '../support/peer.js';
import { test } from '../support/sandbox.js';

async function scrape(node): Promise<Record<string, number>> {
  const { body } = await ask(node.httpAddr, '/metrics');
  return Object.fromEntries([...body.matchAll(/^([^#\n].*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
}

function promtool(input: string) {
  const { status, stdout, stderr, error } = spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' });
  if (error) throw new Error(`${error.message}. Install Debian's prometheus, which has promtool.`);
  return { status, complaints: stdout + stderr };
}

test('the metrics follow the cluster, each node its own, and pass promtool', async ({ sandbox }) => {
  const id = 'n"1\\{é}';
  const settings = { ...HTTP, quorum: { voters: [id] } };
  const n1 = await sandbox.node({ ...settings, id, dataDir: join(sandbox.dir, 'n1') });
  const n2 = await sandbox.node({ ...settings, id: 'n2', seeds: [n1.addr] });
  await n2.joined();
  await n2.cordon('n2');
  await (await scriptedPeer(sandbox)).sendRaw(n1.addr, Buffer.alloc(2000));

  await expect.poll(() => scrape(n2)).toMatchObject({ forge_ready: 0, forge_quorum_is_leader: 0 });
  await expect
    .poll(() => scrape(n1))
    .toMatchObject({
      'forge_members{status="ALIVE",cordoned="false"}': 1,
      'forge_members{status="ALIVE",cordoned="true"}': 1,
      'forge_refused_total{cause="oversized"}': 1,
      'forge_warnings_total{code="BAD_TRAFFIC"}': 1,
      'forge_sent_bytes_total{transport="udp"}': expect.toSatisfy((bytes) => bytes > 0),
      forge_ready: 1,
      forge_quorum_is_leader: 1,
      forge_watched_peers: 1,
    });

  await n2.stop();
  await expect
    .poll(() => scrape(n1))
    .toMatchObject({
      'forge_member_transitions_total{status="DEAD",planned="true"}': 1,
      'forge_member_transitions_total{status="DEAD",planned="false"}': 0,
    });
  const { body, headers } = await ask(n1.httpAddr, '/metrics');
  expect(headers['content-type']).toContain('version=0.0.4');
  expect(promtool(body)).toEqual({ status: 0, complaints: '' });
  expect(promtool(body.replaceAll('_total', '')).status).not.toBe(0);
});

test('a thousand members add no series', async ({ sandbox }) => {
  const node = await sandbox.node({ ...HTTP, id: 'n1' });
  // A busy machine may add a warning, whose codes are a fixed few.
  const series = async () => Object.keys(await scrape(node)).filter((name) => !name.startsWith('forge_warnings'));
  const alone = await series();
  await crowd(sandbox, node, 1000);
  await expect.poll(() => scrape(node)).toMatchObject({ 'forge_members{status="ALIVE",cordoned="false"}': 1001 });
  expect(await series()).toEqual(alone);
});
