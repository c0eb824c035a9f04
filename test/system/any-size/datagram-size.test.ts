import { expect, inject, test } from 'vitest';
import { MAX_TAG_BYTES } from '../../../dist/protocol/core/limits.js';
import { allSeeTags, newCluster } from '../fixtures.js';

const NODES = inject('nodes');
const UDP_HEADER_BYTES = 8;
const tagsOf = (bytes: number, letter: string) => ({ k: letter.repeat(bytes - 1) });

test('tags at the size limit spread in datagrams of at most 1,400 bytes, and one byte more changes nothing', async () => {
  const cluster = await newCluster({ tags: tagsOf(MAX_TAG_BYTES, 'a') });
  // The first fragment of a larger datagram carries its whole length, so that is caught too.
  const over = (bytes) => cluster.network.count({ where: `udp length > ${bytes + UDP_HEADER_BYTES}` });
  const [large, tooLarge] = [over(MAX_TAG_BYTES), over(1400)];

  // Changing all at once gives the relay batches to split.
  await cluster.startAll(NODES);
  await cluster.untilWhole();
  const tags = tagsOf(MAX_TAG_BYTES, 'b');
  await Promise.all(cluster.up.map((node) => node.ask('node', 'tag', `k=${tags.k}`)));
  await expect.poll(() => cluster.up.every(({ id }) => allSeeTags(cluster, id, tags))).toBe(true);

  const refusal = await cluster.node('n2').cli('node', 'tag', `k=${tags.k}b`);

  expect(refusal).toMatchObject({ code: 2, stderr: expect.stringMatching(/^INVALID_ARGUMENT: .*over the limit/) });
  expect(await cluster.node('n2').ask('node', 'ls', '--tag', `k=${tags.k}`)).toHaveLength(NODES);
  expect(large().packets).toBeGreaterThan(0);
  expect(tooLarge().packets).toBe(0);
});
