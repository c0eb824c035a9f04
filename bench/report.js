// Turns the benchmarks' JSON into the plot and the Markdown tables of docs/performance.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { InvalidArgumentError, program } from 'commander';
import { compareTable } from './compare/table.js';
import { plainTable } from './kit/figures.js';
import { plot } from './report/plot.js';
import { scaleTable } from './scale/table.js';
import { soakTable } from './soak/table.js';

const resultsOf = (script, toTable) => (file) => {
  try {
    const results = JSON.parse(readFileSync(file, 'utf8'));
    return { results, table: toTable(results) };
  } catch (error) {
    throw new InvalidArgumentError(`Name a file from "npm run --silent ${script} -- --json" (${error.message}).`);
  }
};

const { scale, soak, svg } = program
  .name('npm run bench:report --')
  .argument('<file>', 'the JSON of "npm run bench"', resultsOf('bench', compareTable))
  .option('--scale <file>', 'the JSON of bench:scale', resultsOf('bench:scale', scaleTable))
  .option('--soak <file>', 'the JSON of bench:soak', resultsOf('bench:soak', soakTable))
  .option('--svg <file>', 'where the plot goes', 'docs/images/performance.svg')
  .parse()
  .opts();
const [compare] = program.processedArgs;

try {
  writeFileSync(svg, plot(compare.results));
} catch (error) {
  program.error(`Cannot write the plot: ${error.message}`);
}
for (const { table } of [compare, scale, soak].filter(Boolean)) {
  console.log(`${plainTable(table)}\n`);
}
