import { once } from 'node:events';
import { type RequestOptions, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { eventually } from './eventually.js';
import { scriptedPeer } from './peer.js';
import type { Sandbox } from './sandbox.js';

export const HTTP = { http: '127.0.0.1:0' };

/** Unlike `fetch`, it sends any Host header and any path as they are. */
export async function ask(addr: string, path: string, options: RequestOptions = {}) {
  const [response] = await once(request(`http://${addr}`, { path, agent: false, ...options }).end(), 'response');
  const body = await text(response);
  const json = body && response.headers['content-type']?.includes('json') ? JSON.parse(body) : undefined;
  return { status: response.statusCode, headers: response.headers, body, json };
}

/** Tells a node of members m1, m2 and so on, all played by one peer, and waits until it lists them. */
export async function crowd(sandbox: Sandbox, node, size: number) {
  const peer = await scriptedPeer(sandbox);
  const view = Array.from({ length: size }, (_, index) =>
    peer.rumour(`m${index + 1}`, { tags: { rack: `r${index % 40}` } }),
  );
  peer.send('stream', node.addr, { type: 'gossipRequest', view, cordons: [], isLast: true });
  await node.joined();
  await eventually(async () => expect((await node.members()).length).toBeGreaterThan(size));
  return peer;
}
