import guard = require('./guard.cjs');

/** `require` goes round a loader's hooks, and some versions of Node cannot use it on an ES module. */
const needsImport = !process.features.require_module || process.execArgv.some((flag) => flag.includes('loader='));

/**
 * Loads a module, by its path from this folder, on an actor's thread.
 * `import()` reads files on libuv's pool, which the host can keep full for minutes. `require` reads them here.
 */
async function load<Module>(specifier: string): Promise<Module> {
  return needsImport ? import(specifier) : guard.uninterrupted(() => require(specifier));
}

export = load;
