import type { WorkOverview } from '../api/http/work-overview.js';
import type { GroupInfo } from '../api/operations.js';
import { byId, html, show, svg } from './dom.js';
import { List } from './lists.js';
import { downBadge } from './members.js';
import { count, name, naturally, plural } from './words.js';

/** As many as the style sheet has. Further owners share them, and pointing at one tells it apart. */
const COLOURS = 8;
const MAX_NAMED = 24;
const MAX_RANGES = 6;
const HATCH_PX = 7;
/** Smaller cells have no line between them, and trouble is drawn larger than life. */
const MIN_RULED_PX = 6;
const PADDING_PX = 32;

/** All of one member's processes in a group. */
interface Owner {
  readonly id: string;
  readonly colour: number;
  readonly shards: number[];
  readonly states: string[];
}

const list = new List('shards', 8, showShards);
let groups: readonly GroupInfo[] = [];
/** A member keeps its colour in every group, for as long as it is in any. */
let colours = new Map<string, number>();
let pointed: { group?: string; owner?: string; shard?: number } = {};

export function showShards(work?: WorkOverview): void {
  groups = work?.groups.toSorted((a, b) => naturally(a.name, b.name)) ?? groups;
  if (work) assignColours();
  const widthPx = Math.max(1, byId('shards').clientWidth - PADDING_PX);
  show('shards-key', groups.length > 0 && 'a cell for each shard, in reading order');
  show(
    'shards',
    list.page(groups, 'There is no group of shards.').map((group, index) => section(group, widthPx, `hatch-${index}`)),
  );
}

function assignColours(): void {
  const ids = new Set(groups.flatMap(({ owners }) => owners.map(({ id }) => id)));
  colours = new Map([...colours].filter(([id]) => ids.has(id)));
  const uses = Array<number>(COLOURS).fill(0);
  for (const colour of colours.values()) uses[colour] = (uses[colour] ?? 0) + 1;
  for (const id of [...ids].filter((id) => !colours.has(id)).sort(naturally)) {
    const colour = uses.indexOf(Math.min(...uses));
    colours.set(id, colour);
    uses[colour] = (uses[colour] ?? 0) + 1;
  }
}

function ownersOf(group: GroupInfo): Owner[] {
  const owners = new Map<string, Owner>();
  for (const { id, shards, state } of group.owners) {
    const owner = owners.get(id) ?? { id, colour: colours.get(id) ?? 0, shards: [], states: [] };
    owner.shards.push(...shards);
    if (state !== 'active' && !owner.states.includes(state)) owner.states.push(state);
    owners.set(id, owner);
  }
  return [...owners.values()].sort((a, b) => b.states.length - a.states.length || naturally(a.id, b.id));
}

function section(group: GroupInfo, widthPx: number, hatchId: string): Element {
  const owners = ownersOf(group);
  const moving = group.owners.flatMap((owner) => owner.moving);
  const { owner, shard } = pointed.group === group.name ? pointed : ({} as typeof pointed);
  const isDimmed = ({ id }: Owner): boolean => owner !== undefined && owner !== id;
  const holder = shard === undefined ? undefined : owners.find(({ shards }) => shards.includes(shard));
  const trouble = (tone: string, words: string, shards: readonly number[]): Element | false =>
    shards.length > 0 && html(`span.badge.${tone}`, `${count(shards.length)} ${words}: ${rangesText(shards)}`);
  const named = owners.slice(0, MAX_NAMED).map((one) => {
    const states = one.states.map((state) => html(`span.badge.${state === 'silent' ? 'suspect' : 'cordoned'}`, state));
    const swatch = html(`span.swatch.colour-${one.colour}`);
    return html(
      'li',
      { 'data-owner': one.id },
      swatch,
      html('bdi', one.id),
      html('b', count(one.shards.length)),
      downBadge(one.id) ?? states,
    );
  });
  return html(
    'div.group',
    { 'data-key': group.name },
    html(
      'div.facts',
      name(group.name),
      html('span.quiet', `${plural(group.count, 'shard')} on ${plural(owners.length, 'member')}`),
      trouble('dead', 'unowned', group.unowned),
      trouble('suspect', 'moving', moving),
      !group.balanced && html('span.quiet', 'not yet balanced'),
    ),
    map(group, widthPx, hatchId, [
      ...owners.map((one): Layer => [`colour-${one.colour}${isDimmed(one) ? '.dimmed' : ''}`, one.shards]),
      ['moving', moving],
      ['unowned', group.unowned],
    ]),
    html(
      'ul.facts',
      named,
      owners.length > MAX_NAMED && html('li.quiet', `and ${count(owners.length - MAX_NAMED)} more`),
      html('li.pointed', shard !== undefined && [`shard ${shard}: `, holder ? name(holder.id) : 'unowned']),
    ),
  );
}

type Layer = [classes: string, shards: readonly number[]];

/** One path for each layer, so that the largest group is still a handful of elements. */
function map({ name: group, count: total }: GroupInfo, widthPx: number, hatchId: string, layers: Layer[]): Element {
  // A power of two, and more of them for a larger group, so that the map stays a low strip.
  const [fewest, most] = widthPx > 600 ? [64, 256] : [32, 128];
  const slots = Math.min(most, Math.max(fewest, 2 ** Math.floor(Math.log2((fewest / 16) * Math.sqrt(total)))));
  const [columns, rows, cellPx] = [Math.min(total, slots), Math.ceil(total / slots), widthPx / slots];
  const cells = (shards: readonly number[]): string =>
    runsOf(shards, columns)
      .map(([first, length]) => `M${first % columns} ${Math.floor(first / columns)}h${length}v1h-${length}z`)
      .join('');
  const lines = (length: number, line: (at: number) => string): string =>
    Array.from({ length: length - 1 }, (_, index) => line(index + 1)).join('');
  const isRuled = cellPx >= MIN_RULED_PX;
  return svg(
    isRuled ? 'svg.map' : 'svg.map.dense',
    { viewBox: `0 0 ${columns} ${rows}`, width: Math.round(columns * cellPx), role: 'img' },
    { 'aria-label': `The owners of the shards of ${group}` },
    // Moving shards are hatched, so that their owner's colour shows through.
    svg(
      'pattern',
      { id: hatchId, width: 1, height: 1, patternUnits: 'userSpaceOnUse' },
      { patternTransform: `rotate(45) scale(${HATCH_PX / cellPx})` },
      svg('rect', { width: 0.55, height: 1 }),
    ),
    layers.map(([classes, shards]) =>
      svg(`path.${classes}`, { d: cells(shards) }, classes === 'moving' && { fill: `url(#${hatchId})` }),
    ),
    isRuled &&
      svg('path.rules', { d: lines(columns, (x) => `M${x} 0v${rows}`) + lines(rows, (y) => `M0 ${y}h${columns}`) }),
  );
}

/** Stretches of consecutive shards, each within one row. */
function runsOf(shards: readonly number[], columns = Infinity): [first: number, length: number][] {
  const runs: [number, number][] = [];
  for (const shard of shards.toSorted((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last && last[0] + last[1] === shard && shard % columns !== 0) last[1]++;
    else runs.push([shard, 1]);
  }
  return runs;
}

function rangesText(shards: readonly number[]): string {
  const runs = runsOf(shards);
  const texts = runs
    .slice(0, MAX_RANGES)
    .map(([first, length]) => (length > 1 ? `${first}–${first + length - 1}` : first));
  return texts.join(', ') + (runs.length > MAX_RANGES ? ', …' : '');
}

/** Pointing at an owner picks out its shards, and pointing at a cell names it. */
function point({ target, clientX, clientY }: MouseEvent): void {
  const dataOf = (selector: string): DOMStringMap => (target as Element).closest<HTMLElement>(selector)?.dataset ?? {};
  const [group, { owner }] = [dataOf('.group').key, dataOf('[data-owner]')];
  const toCells = (target as Element).closest('svg');
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toCells?.getScreenCTM()?.inverse());
  const cell = toCells ? Math.floor(y) * toCells.viewBox.baseVal.width + Math.floor(x) : -1;
  const shard = cell >= 0 && cell < (groups.find((known) => known.name === group)?.count ?? 0) ? cell : undefined;
  if (owner === pointed.owner && shard === pointed.shard) return;
  pointed = { group, owner, shard };
  showShards();
}

for (const type of ['mousemove', 'mouseleave'] as const) byId('shards').addEventListener(type, point);
addEventListener('resize', () => showShards());
