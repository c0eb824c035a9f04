// One of the five nodes of `npm start`: a program that embeds a node, and offers to run a singleton and some shards.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { reportFailure } from '../dist/cli/output.js';
import { startNode } from '../dist/index.js';

const untilAborted = ({ signal }) => once(signal, 'abort');

try {
  const node = await startNode(JSON.parse(readFileSync(process.argv[2], 'utf8')));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => node.stop());
  node.shards('rooms', { count: 20, run: untilAborted });
  // The failures to try strike n2, n3 and n4, so one of those is to have the singleton first.
  if (['n1', 'n5'].includes(node.id)) for await (const holder of node.watchLease('billing')) if (holder) break;
  node.singleton('billing', untilAborted);
} catch (error) {
  if (error.code !== 'STOPPED') reportFailure(error);
}
