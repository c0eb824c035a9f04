// Each product as a replica uses it. `keep(job, signal)` competes for the job until the signal, and then lets go of all.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

export const CLIENTS = { forge, redis, advisory };

async function forge({ config, options }) {
  const node = await (await import('../../dist/index.js')).startNode(config);
  await node.quorum.leases().catch(() => undefined);
  return {
    acquireLease: (name) => node.acquireLease(name, options),
    async keep(job, stopping) {
      node.singleton('job', ({ signal, isValid }) => job(() => !signal.aborted && isValid()), options);
      await once(stopping, 'abort');
      await node.stop();
    },
  };
}

/** A refresh that fails is an unhandled rejection in redis-semaphore, so with a `commandTimeout` it ends the process. */
async function redis({ host, commandTimeout, options }) {
  const [{ Redis }, { Mutex }] = await Promise.all([import('ioredis'), import('redis-semaphore')]);
  const client = new Redis({ host, commandTimeout }).on('error', () => undefined);
  await client.ping();
  return {
    async acquireLease(name) {
      const mutex = new Mutex(client, name, options);
      await mutex.acquire();
      return mutex;
    },
    async keep(job, stopping) {
      while (!stopping.aborted) {
        let isLost = false;
        const onLockLost = () => {
          isLost = true;
        };
        const mutex = new Mutex(client, 'job', { ...options, onLockLost });
        if (!(await mutex.tryAcquire(stopping).catch(() => false))) continue;
        await job(() => !stopping.aborted && !isLost && mutex.isAcquired && client.status === 'ready');
        await mutex.release();
      }
    },
  };
}

/** With a `heartbeat`, the server ends a session that is silent, and the client gives up before that. */
async function advisory({ url, heartbeat }) {
  const { default: pg } = await import('pg');
  const keyOf = (name) => createHash('md5').update(name).digest().readBigInt64BE().toString();
  const open = async () => {
    const options = heartbeat && `-c idle_session_timeout=${heartbeat.idleSessionMs}`;
    const session = { client: new pg.Client({ connectionString: url, options }), isOpen: true };
    session.close = () => {
      session.isOpen = false;
    };
    await session.client.on('error', session.close).on('end', session.close).connect();
    return session;
  };
  const beat = async (session) => {
    for (; session.isOpen; await sleep(heartbeat.everyMs)) {
      await session.client.query({ text: 'SELECT', query_timeout: heartbeat.timeoutMs }).catch(session.close);
    }
  };
  let session = await open();
  return {
    async acquireLease(name) {
      const key = [keyOf(name)];
      await session.client.query('SELECT pg_advisory_lock($1)', key);
      return { release: () => session.client.query('SELECT pg_advisory_unlock($1)', key) };
    },
    async keep(job, stopping) {
      const stopped = once(stopping, 'abort');
      for (; ; session = await open()) {
        await Promise.race([this.acquireLease('job').catch(session.close), stopped]);
        if (heartbeat && !stopping.aborted) void beat(session);
        await job(() => !stopping.aborted && session.isOpen);
        session.close();
        // The end of the session frees the lock.
        await session.client.end();
        if (stopping.aborted) return;
      }
    },
  };
}
