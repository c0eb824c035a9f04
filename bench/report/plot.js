// One bar for each ratio, on a log scale, so that ten times worse is as long as ten times better.
import { figure } from '../kit/figures.js';

const [WIDTH, TOP, LINE, GAP] = [900, 70, 17, 10];
const [LABEL_X, NODES_X, LEFT, RIGHT, VALUES_X] = [16, 320, 372, 700, 884];
/** Bars end at 1/1000 and at 100, and the figure beside one says the rest. */
const [MIN_POWER, MAX_POWER] = [-3, 2];

// It paints its own ground, so it stays legible where the page's theme is not the system's.
const STYLE = `
  svg { --ground: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --less: #0969da; --more: #bc4c00 }
  @media (prefers-color-scheme: dark) {
    svg { --ground: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d; --less: #4493f8; --more: #f0883e }
  }
  text { font: 12px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }
  line { stroke: var(--rule) }
  .ground { fill: var(--ground) } .faint { fill: var(--faint) } .less { fill: var(--less) } .more { fill: var(--more) }
  .ink { stroke: var(--ink) } .target { stroke-width: 2 } .bold { font-weight: 600 }
  .end { text-anchor: end } .middle { text-anchor: middle }`;

function xOf(ratio) {
  const power = Math.min(MAX_POWER, Math.max(MIN_POWER, Math.log10(ratio)));
  return Math.round(LEFT + ((RIGHT - LEFT) * (power - MIN_POWER)) / (MAX_POWER - MIN_POWER));
}

const escaped = (words) => words.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x, y, words, classes = '') => `<text x="${x}" y="${y}" class="${classes}">${escaped(words)}</text>`;
const upright = (x, y1, y2, classes = '') => `<line x1="${x}" x2="${x}" y1="${y1}" y2="${y2}" class="${classes}"/>`;

export function plot({ rows }) {
  const compared = rows.filter(({ ratio }) => ratio !== undefined);
  const marks = [];
  let y = TOP;
  for (const name of new Set(compared.map((row) => row.name))) {
    const group = compared.filter((row) => row.name === name);
    const [{ label, rival, judgedBy, unit, isHigherBetter }] = group;
    const notes = `${judgedBy === 'worst' ? ', worst trial' : ''}${isHigherBetter ? ', ratio inverted' : ''}`;
    marks.push(text(LABEL_X, y, label, 'bold'));
    marks.push(text(LABEL_X, y + LINE - 2, `beside ${rival}; ${unit}${notes}`, 'faint'));
    marks.push(...group.flatMap((row, index) => bar(asCost(row), y + index * LINE)));
    y += Math.max(2, group.length) * LINE + GAP;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" width="${WIDTH}" role="img">`,
    "<title>forge-cluster's figures as multiples of its rivals'. Lower is better.</title>",
    `<style>${STYLE}\n</style>`,
    `<rect width="${WIDTH}" height="${y}" rx="6" class="ground"/>`,
    ...axis(y - LINE),
    ...marks,
    '</svg>\n',
  ].join('\n');
}

/** Turns a row over if more is better, so that better is always to the left. */
const asCost = (row) =>
  row.isHigherBetter ? { ...row, ratio: 1 / row.ratio, limit: row.limit && 1 / row.limit } : row;

function axis(bottom) {
  const ratios = Array.from({ length: MAX_POWER - MIN_POWER + 1 }, (_, index) => 10 ** (MIN_POWER + index));
  return [
    text(LABEL_X, 20, 'forge-cluster, as a multiple of its rival', 'bold'),
    upright(LABEL_X + 1, 37, 51, 'ink target'),
    text(LABEL_X + 8, 44, 'target', 'faint'),
    text(xOf(1) - 10, 20, '← better', 'less bold end'),
    text(xOf(1) + 10, 20, 'worse →', 'more bold'),
    text(NODES_X, 44, 'nodes', 'faint end'),
    text(VALUES_X, 44, 'ours / theirs', 'faint end'),
    ...ratios.flatMap((ratio) => [
      text(xOf(ratio), 44, `${figure(ratio)}×`, 'faint middle'),
      upright(xOf(ratio), 56, bottom, ratio === 1 ? 'ink' : ''),
    ]),
  ];
}

function bar({ nodes, ratio, limit, isMet, ours, theirs, judgedBy }, y) {
  const [from, to] = [xOf(1), xOf(ratio)];
  const isLess = ratio <= 1;
  // The figure stands clear of both the bar and the target.
  const [left, right] = [Math.min, Math.max].map((outer) => outer(to, xOf(limit ?? 1)));
  const words = `${figure(Number(ratio.toPrecision(2)))}×${isMet === false ? ', missed' : ''}`;
  return [
    text(NODES_X, y, String(nodes), 'faint end'),
    `<rect x="${Math.min(from, to)}" y="${y - 5}" width="${Math.abs(to - from)}" height="10" class="${isLess ? 'less' : 'more'}"/>`,
    ...(limit ? [upright(xOf(limit), y - 7, y + 7, 'ink target')] : []),
    isLess ? text(left - 6, y, words, 'end') : text(right + 6, y, words),
    text(VALUES_X, y, `${figure(ours[judgedBy])} / ${figure(theirs[judgedBy])}`, 'end'),
  ];
}
