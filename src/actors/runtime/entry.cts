// Where each actor's thread begins. It is CommonJS because Node would read an ES module on libuv's pool.
import load = require('./load.cjs');

load(`../${process.argv[2]}.js`).catch((error: unknown) =>
  // As an exception, it ends the thread whatever the host does about rejections.
  process.nextTick(() => {
    throw error;
  }),
);
