// The least that a Node program of our shape can cost: three workers that only wait.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

const workers = Array.from({ length: 3 }, () => new Worker('setInterval(() => {}, 2 ** 30)', { eval: true }));
await Promise.all(workers.map((worker) => once(worker, 'online')));
console.log('ready');
