import { Counter, Gauge, Registry } from 'prom-client';

export type Series = [labels: Record<string, string>, value: number];

/** The values of one scrape, in a registry of their own: several nodes may share a process. */
export class Scrape {
  readonly registry = new Registry();
  readonly gauge = this.#add.bind(this, Gauge);
  readonly counter = this.#add.bind(this, Counter);

  #add(Kind: typeof Gauge | typeof Counter, name: string, help: string, values: number | Series[]): void {
    const series: Series[] = typeof values === 'number' ? [[{}, values]] : values;
    if (!series[0]) return;
    const metric = new Kind({ name, help, labelNames: Object.keys(series[0][0]), registers: [this.registry] });
    for (const [labels, value] of series) metric.inc(labels, value);
  }
}
