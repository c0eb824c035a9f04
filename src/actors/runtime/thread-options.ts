/** Of the flags that we look for, these may have their value in the next word. */
const TAKES_VALUE = /^(-r|--require|--(experimental-)?loader|--allow-fs-(read|write)|--dns-result-order)$/;

/** Yarn's loaders, without which our own files cannot be found. */
export const PNP_LOADER = /^--(require|(experimental-)?loader)=(.*[\\/])?\.pnp\.(c?js|loader\.mjs)$/;

/** The host's flags that hold in our threads too. Any other, such as an agent's preload, stays out. */
const INHERITED = [
  PNP_LOADER,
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

export const ENTRY = new URL('./entry.cjs', import.meta.url);

/** The Node flags of this thread, from `NODE_OPTIONS` and the command line, each as one word: `--require=agent.cjs`. */
export function hostFlags(): string[] {
  const words = [...splitOptions(process.env.NODE_OPTIONS ?? ''), ...process.execArgv];
  return words.flatMap((word, index) => {
    if (!word.startsWith('-')) return [];
    const flag = word.replace(/^[^=]+/, (name) => name.replaceAll('_', '-'));
    return TAKES_VALUE.test(flag) ? `${flag === '-r' ? '--require' : flag}=${words[index + 1]}` : flag;
  });
}

/** As Node does it: at spaces, except within double quotes, where a backslash escapes. */
function splitOptions(text: string): string[] {
  return (text.match(/(?:"(?:\\.|[^"\\])*"|[^ "])+/g) ?? []).map((word) =>
    word.replace(/"((?:\\.|[^"\\])*)"/g, (_, quoted: string) => quoted.replace(/\\(.)/g, '$1')),
  );
}
