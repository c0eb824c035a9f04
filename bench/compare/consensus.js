// Three voters beside three etcd members: on loopback, on one disk, and each asked by a client in this process.
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from 'simple-statistics';
import { Etcd } from '../../lab/etcd.js';
import { until } from '../../lab/until.js';
import { timeMs } from '../kit/timing.js';
import { failoverMs } from '../quorum/measures.js';
import { Voters } from '../quorum/voters.js';

const LEASE_TRIAL_MS = 2000;
const TTL_SECONDS = 5;
const RETRY_MS = 10;

const base64 = (text) => Buffer.from(text).toString('base64');
const withVoters = (work) => Voters.run(work, { keys: [randomBytes(32).toString('base64')] });

export async function failover(trials, report) {
  await withVoters(async (voters) => {
    for (let trial = 0; trial < trials; trial++) report('ours', { failover: await failoverMs(voters) });
  });
  await withEtcd(async (etcd, call) => {
    for (let trial = 0; trial < trials; trial++) report('theirs', { failover: await etcdFailoverMs(etcd, call) });
  });
}

export async function lease(trials, report) {
  const run = async (side, grantAndRelease) => {
    await medianMs(grantAndRelease); // to warm up
    for (let trial = 0; trial < trials; trial++) report(side, { lease: await medianMs(grantAndRelease) });
  };
  await withVoters(({ members: [member] }) =>
    run('ours', async (name) => (await member.acquireLease(name, { ttlMs: 1000 * TTL_SECONDS })).release()),
  );
  await withEtcd(async (etcd, call) => {
    const leader = await etcd.leader();
    await run('theirs', async (name) => {
      const key = base64(name);
      const { ID } = await call(leader, 'lease/grant', { TTL: TTL_SECONDS });
      const isFree = { key, target: 'CREATE', create_revision: 0 };
      const txn = await call(leader, 'kv/txn', { compare: [isFree], success: [{ request_put: { key, lease: ID } }] });
      if (!txn.succeeded) throw new Error(`etcd did not grant ${name}`);
      await call(leader, 'lease/revoke', { ID });
    });
  });
}

async function medianMs(grantAndRelease) {
  const timesMs = [];
  const endMs = performance.now() + LEASE_TRIAL_MS;
  while (performance.now() < endMs) timesMs.push(await timeMs(() => grantAndRelease(randomUUID())));
  return median(timesMs);
}

/** A write that was passed to the dead leader hangs for seconds, so new ones keep coming and the first to land counts. */
async function etcdFailoverMs(etcd, call) {
  await sleep(1200 + 200 * Math.random());
  const leader = await etcd.leader();
  const survivor = etcd.members.find((member) => member !== leader);
  const killedAtMs = performance.now();
  await leader.end('SIGKILL');
  let writtenAtMs;
  const written = () => {
    writtenAtMs ??= performance.now();
  };
  const writer = setInterval(() => call(survivor, 'kv/put', { key: base64('k') }).then(written, () => {}), RETRY_MS);
  await until(() => writtenAtMs, 'a write to etcd').finally(() => clearInterval(writer));
  await leader.start();
  return writtenAtMs - killedAtMs;
}

/** `work` also gets a way to call a member's gateway over connections that are kept. */
async function withEtcd(work) {
  const etcd = new Etcd();
  const agent = new Agent({ keepAlive: true });
  const call = async ({ url }, path, body) => {
    const sent = request(`${url}/v3/${path}`, { method: 'POST', agent }).end(JSON.stringify(body));
    const [response] = await once(sent, 'response');
    const answer = await json(response);
    if (response.statusCode !== 200) throw new Error(`etcd refused ${path}: ${answer.message}`);
    return answer;
  };
  try {
    await work(await etcd.start(), call);
  } finally {
    agent.destroy();
    await etcd.close();
  }
}
