import { InvalidArgumentError } from 'commander';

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
