// `npm run example:fencing`: freezes the owner of a job until another has taken over, then wakes it.
import { fork } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { startStore } from './store.js';

const dir = mkdtempSync(join(tmpdir(), 'forge-fencing-'));
const signal = AbortSignal.timeout(90_000);
const workers = new Map();
const store = new EventEmitter();
const storeUrl = await startStore((write) => store.emit('write', write));

process.on('exit', () => {
  for (const worker of workers.values()) worker.kill('SIGKILL');
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => process.exit(1));

console.log('Starting three workers, which all offer to run the singleton "scheduler".');
const seed = await startWorker('w1', []);
await Promise.all([startWorker('w2', [seed]), startWorker('w3', [seed])]);

const owner = await next(store, 'write', ({ isAccepted }) => isAccepted);
console.log(`${owner.writer} owns it. The store accepts its writes, with token ${owner.token}.`);

const sleeper = workers.get(owner.writer);
sleeper.send('freeze');
console.log(`${owner.writer} is frozen by SIGSTOP, just after it has checked that its lease is valid.`);

const heir = await next(store, 'write', ({ writer, isAccepted }) => isAccepted && writer !== owner.writer);
console.log(`The lease runs out, and ${heir.writer} owns it. The store accepts its writes, with token ${heir.token}.`);

const lateWrite = next(store, 'write', ({ writer }) => writer === owner.writer);
const loss = next(sleeper, 'message', ({ lostToken }) => lostToken === owner.token);
sleeper.kill('SIGCONT');
const { token, isAccepted, highestToken } = await lateWrite;
console.log(`${owner.writer} is woken, and sends the write that it was about to, with token ${token}.`);
console.log(`The store ${isAccepted ? 'accepts' : 'refuses'} it, having seen token ${highestToken}.`);

await loss;
console.log(`${owner.writer} finds its lease invalid, and waits for its next turn.`);
process.exit(isAccepted ? 1 : 0);

/** Resolves with its address. */
async function startWorker(id, seeds) {
  const settings = { id, cluster: basename(dir), seeds, dataDir: join(dir, id), storeUrl };
  const worker = fork(new URL('./worker.js', import.meta.url), [JSON.stringify(settings)]);
  workers.set(
    id,
    worker.on('exit', () => process.exit(1)),
  );
  const [{ addr }] = await once(worker, 'message', { signal });
  return addr;
}

async function next(emitter, event, isWanted) {
  for await (const [value] of on(emitter, event, { signal })) if (isWanted(value)) return value;
}
