import { hostFlags } from './host-flags.js';

/** The host's flags that hold in our threads too. Any other, such as an agent's preload, stays out. */
const INHERITED = [
  // Our files cannot be found without these.
  /^--(require|(experimental-)?loader)=(.*[\\/])?\.pnp\.(c?js|loader\.mjs)$/,
  /^--preserve-symlinks$/,
  // A thread that has flags of its own is outside the permission model, unless they include these.
  /^--((experimental-)?permission|allow-(?!natives)|no-addons)/,
  // The host's policy on connections.
  /^--(tls-(min|max)-v|dns-result-order=)/,
];

/** What each of our threads is started with. `execArgv` and `env` also suit a child process of Node. */
export const THREAD_OPTIONS = {
  execArgv: [
    // For `measureMemory`, and in some versions for `require` of an ES module.
    '--disable-warning=ExperimentalWarning',
    // The host has had these already, for its `--allow` flags.
    '--disable-warning=SecurityWarning',
    ...hostFlags().filter((flag) => INHERITED.some((pattern) => pattern.test(flag))),
  ],
  /** Node reads `NODE_OPTIONS` again for each thread, whatever `execArgv` is. */
  get env(): NodeJS.ProcessEnv {
    const usesSystemCa = hostFlags().includes('--use-system-ca');
    // As a flag, only some versions of Node accept that one for a thread.
    return { ...process.env, NODE_OPTIONS: '', ...(usesSystemCa && { NODE_USE_SYSTEM_CA: '1' }) };
  },
  // A small nursery saves memory.
  resourceLimits: { maxYoungGenerationSizeMb: 3 },
};
