import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { basename, join } from 'node:path';
import { median } from 'simple-statistics';
import { connect, startNode } from '../../dist/index.js';
import { figure } from '../kit/figures.js';
import { withRemote } from '../kit/remote.js';
import { inLanes, repeat, timeMs } from '../kit/timing.js';
import { newKey } from '../quorum/voters.js';
import { floorClient } from './floor.js';
import { asMs, ratioResult, startDaemons, withScratch } from './hosts.js';

const ECHO = new URL('./echo-process.js', import.meta.url);
const bodyOf = (bytes) => ({ text: 'x'.repeat(bytes - 11) });
const [SMALL, LARGE] = [bodyOf(100), bodyOf(2 ** 20)];
const LANES = 64;

const roundTrip = (body, count) => async (ask) => median(await repeat(count, () => timeMs(() => ask(body))));

/** As the time for each request, so that every ratio is better when it is lower. */
async function manyAtOnce(ask) {
  let count = 0;
  const endMs = performance.now() + 1000;
  const tookMs = await timeMs(() =>
    inLanes(LANES, async () => {
      for (; performance.now() < endMs; count++) await ask(SMALL);
    }),
  );
  return tookMs / count;
}

function makeCertificate(dir) {
  const pem = join(dir, 'server.pem');
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', pem];
  const name = ['-subj', '/CN=bench', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', ...key, ...name, '-out', pem], { stdio: 'ignore' });
  return pem;
}

async function httpsClient(remote, pem) {
  const agent = new Agent({ keepAlive: true, ca: readFileSync(pem) });
  const options = { agent, host: '127.0.0.1', port: await remote.call('https', pem), method: 'POST' };
  return (body) =>
    new Promise((resolve, reject) => {
      const read = (response) => {
        const chunks = [];
        response.on('data', (chunk) => chunks.push(chunk)).on('end', () => resolve(JSON.parse(Buffer.concat(chunks))));
      };
      request(options, read).on('error', reject).end(JSON.stringify(body));
    });
}

export const requests = (trials) =>
  withScratch((scratch) =>
    withRemote(ECHO, async (remote) => {
      const settings = { cluster: `${basename(scratch.dir)}-embedded`, bind: '127.0.0.1:0', keys: [newKey()] };
      const node = await startNode({
        ...settings,
        id: 'near',
        seeds: [await remote.call('member', { ...settings, id: 'far' })],
      });
      const [{ config: near }, { config: far }] = await startDaemons(scratch, 2);
      const client = await connect({ config: near });
      await Promise.all([node.joined(), remote.call('member', { config: far })]);
      const pem = makeCertificate(scratch.dir);
      const theirs = await httpsClient(remote, pem);
      const results = [];
      const compare = async (what, ours, measure, limit, describe = asMs) => {
        // The first turn warms both up.
        const [, ...turns] = await repeat(trials + 1, async () => [await measure(ours), await measure(theirs)]);
        const times = { ours: turns.map(([time]) => time), theirs: turns.map(([, time]) => time) };
        results.push(ratioResult(`${what}, over node:https`, times, limit, describe));
      };
      const compareAll = async (way, ours, limits = []) => {
        await compare(`${way}, 100 bytes`, ours, roundTrip(SMALL, 4000), limits[0]);
        await compare(`${way}, ${LANES} at a time`, ours, manyAtOnce, limits[1], (ms) => `${figure(1000 / ms)}/s`);
        await compare(`${way}, 1 MiB`, ours, roundTrip(LARGE, 15));
      };
      await compare('the floor, 100 bytes', floorClient(pem, await remote.call('floor', pem)), roundTrip(SMALL, 4000));
      await compareAll('request', (body) => node.request('far', 'echo', body), [1.5, 0.5]);
      await compareAll('request by connect', (body) => client.request('n2', 'echo', body));
      await Promise.all([node.stop(), client.stop()]);
      return results;
    }),
  );
