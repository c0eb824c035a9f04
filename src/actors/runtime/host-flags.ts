/** Of the flags that we look for, these may have their value in the next word. */
const TAKES_VALUE = /^(-r|--require|--(experimental-)?loader|--allow-fs-(read|write)|--dns-result-order)$/;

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
