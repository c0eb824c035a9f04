import type { DetectorFigures } from '../../protocol/membership/view/listing.js';

export const PHI_SPAN_MS = 120_000;
/** Room for the most peers that a node watches, and as many again that it lost. */
const MAX_TRACES = 20;

export interface Trace {
  figures: DetectorFigures;
  /** Wall-clock time and phi. A null breaks the line. */
  readonly points: [atMs: number, phi: number | null][];
}

/** Recent phi of the peers that this node watches, and of those that it stopped watching after phi had run high. */
export class PhiHistory {
  readonly #traces = new Map<string, Trace>();

  constructor(readonly threshold: number) {}

  get traces(): Trace[] {
    return [...this.#traces.values()];
  }

  record(all: readonly DetectorFigures[], atMs: number): void {
    for (const trace of this.#traces.values()) trace.figures = { ...trace.figures, watched: false, phi: null };
    for (const figures of all.filter(({ watched }) => watched)) {
      const points = this.#traces.get(figures.id)?.points ?? [];
      this.#traces.set(figures.id, { figures, points });
      points.push([atMs, figures.phi]);
    }
    for (const [id, { figures, points }] of this.#traces) {
      // Without this the chart would draw a slope across the time for which the peer was DEAD.
      if (!figures.watched && points.at(-1)?.[1] !== null) points.push([atMs, null]);
      while (points[0] && Math.abs(atMs - points[0][0]) > PHI_SPAN_MS) points.shift();
      const ranHigh = points.some(([, phi]) => phi !== null && phi > this.threshold);
      if (!figures.watched && (!ranHigh || this.#traces.size > MAX_TRACES)) this.#traces.delete(id);
    }
  }
}
