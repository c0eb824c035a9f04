import type { Overview } from '../api/http/observer.js';
import type { Trace } from '../api/http/phi-history.js';
import { html, show, svg } from './dom.js';
import { count, name, naturally } from './words.js';

const WIDTH = 1000;
const HEIGHT = 40;
/** The top of a lane, in thresholds. Phi grows with the square of a silence, so all above this is cut off. */
const CEILING = 3;
/** Samples further apart than this are not joined: the node itself stood still between them. */
const MAX_GAP_MS = 5000;
const TICKS = 4;

type Points = Trace['points'];
type Run = [atMs: number, phi: number][];
type Scale = Record<'x' | 'y', (value: number) => string>;

export function showPhi({ phi: { traces, threshold, spanMs }, nowMs }: Overview): void {
  const scale: Scale = {
    x: (atMs) => (WIDTH * (1 - (nowMs - atMs) / spanMs)).toFixed(1),
    y: (phi) => (HEIGHT * (1 - Math.min(1, Math.log1p(phi) / Math.log1p(CEILING * threshold)))).toFixed(1),
  };
  const lanes = traces
    .toSorted((a, b) => naturally(a.figures.id, b.figures.id))
    .map((trace) => lane(trace, threshold, scale));
  show('phi-key', html('span.dashes'), `threshold ${threshold}, log scale`);
  show('phi', lanes.length > 0 ? [lanes, axis(spanMs)] : html('p.note', 'This node has no peer to watch.'));
}

function lane({ figures, points }: Trace, threshold: number, { x, y }: Scale): Element {
  const { id, phi, watched } = figures;
  const runs = runsOf(points);
  const over = runsOf(
    points.map(([atMs, value], index) => [atMs, isNearOver(points, index, threshold) ? value : null]),
  );
  const line = (run: Run): string => `M${run.map(([atMs, value]) => `${x(atMs)},${y(value)}`).join('L')}`;
  const area = (run: Run): string => `${line(run)}V${HEIGHT}H${x(run[0]?.[0] ?? 0)}Z`;
  const peak = Math.max(0, ...points.map(([, value]) => value ?? 0));
  const label = `Phi of ${id}: at most ${phiText(peak)}, against a threshold of ${threshold}`;
  return html(
    'div.lane',
    html('div', name(id), html('small', detailsOf(figures))),
    svg(
      'svg',
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': label },
      svg('path.threshold', { d: `M0,${y(threshold)}H${WIDTH}` }),
      svg('path.area', { d: runs.map(area).join('') }),
      svg('path.line', { d: runs.map(line).join('') }),
      svg('path.area.suspect', { d: over.map(area).join('') }),
      svg('path.line.suspect', { d: over.map(line).join('') }),
    ),
    html(
      'div.number',
      html((phi ?? 0) > threshold ? 'b.suspect' : 'b', watched && phi !== null ? phiText(phi) : '–'),
      html('small', `peak ${phiText(peak)}`),
    ),
  );
}

/** The samples on either side belong to a spike too, or its flanks would have the calm colour. */
function isNearOver(points: Points, index: number, threshold: number): boolean {
  return points.slice(Math.max(0, index - 1), index + 2).some(([, phi]) => (phi ?? 0) > threshold);
}

/** Splits the samples into unbroken stretches. */
function runsOf(points: Points): Run[] {
  const runs: Run[] = [];
  let lastMs = -Infinity;
  for (const [atMs, phi] of points) {
    if (phi !== null && atMs - lastMs > MAX_GAP_MS) runs.push([]);
    if (phi !== null) runs.at(-1)?.push([atMs, phi]);
    lastMs = phi === null ? -Infinity : atMs;
  }
  return runs;
}

function detailsOf({ watched, meanMs, stdDevMs }: Trace['figures']): string {
  if (!watched) return 'no longer watched';
  return meanMs === null ? 'learning its gaps' : `gaps ${count(Math.round(meanMs))} ± ${Math.round(stdDevMs ?? 0)} ms`;
}

function phiText(phi: number): string {
  return phi < 100 ? phi.toFixed(phi < 10 ? 2 : 1) : phi < 1000 ? phi.toFixed(0) : '999+';
}

function axis(spanMs: number): Element {
  const ticks = Array.from({ length: TICKS }, (_, index) => `−${(spanMs * (TICKS - index)) / TICKS / 1000} s`);
  return html('div.axis', html('div', ...[...ticks, 'now'].map((tick) => html('small', tick))));
}
