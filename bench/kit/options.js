import { InvalidArgumentError, program } from 'commander';

/** Parses an option that is a whole number. */
export const atLeast = (min) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw new InvalidArgumentError(`Use a whole number, ${min} or more.`);
};

/** Parses an option that is a list with commas. */
export const listOf = (parse) => (text) => text.split(',').map(parse);

export const oneOf = (choices) => (text) => {
  if (choices.includes(text)) return text;
  throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`);
};

/** For a benchmark that takes only `--quick` and `--json`. */
export function quickAndJson(script, whatQuickDoes) {
  return program
    .name(`npm run ${script} --`)
    .option('--quick', whatQuickDoes)
    .option('--json', 'print JSON, with every trial')
    .parse()
    .opts();
}
