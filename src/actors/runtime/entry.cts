// Where each of a node's threads begins. It is CommonJS because Node would read an ES module on libuv's pool.
import threads = require('node:worker_threads');
import load = require('./load.cjs');

type Module = { default: (...args: unknown[]) => never };

async function begin(): Promise<Module> {
  (await load<typeof import('./garbage.js')>('./garbage.js')).collectGarbageRegularly();
  const module = await load<Module>(`../${process.argv[2]}.js`);
  // A thread of piscina's has no port: it is handed tasks instead.
  if (threads.workerData)
    (await load<typeof import('./actor-server.js')>('./actor-server.js')).serve(module.default, threads.workerData);
  return module;
}

const beginning = begin();
beginning.catch((error: unknown) =>
  // As an exception, it ends the thread whatever the host does about rejections.
  process.nextTick(() => {
    throw error;
  }),
);

export = async (task: never): Promise<unknown> => (await beginning).default(task);
