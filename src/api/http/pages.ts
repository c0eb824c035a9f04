import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Config } from '../../config/config.js';
import { printable } from '../../protocol/core/text.js';
import type { NodeService } from '../service.js';
import { METRICS_TYPE, Metrics } from './metrics.js';
import type { Observer } from './observer.js';
import { type Reading, shared } from './shared-reading.js';

const DASHBOARD_DIR = new URL('../../dashboard/', import.meta.url);
const FILE_TYPES: Record<string, string> = {
  '.css': 'text/css; charset=utf-8',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export interface Page {
  readonly status: number;
  readonly type: string;
  readonly body: Buffer;
}

export function jsonPage(value: unknown, status = 200): Page {
  // These are read with curl in a terminal too.
  const body = Buffer.from(`${printable(JSON.stringify(value))}\n`);
  return { status, type: 'application/json; charset=utf-8', body };
}

/** Every path but /events. A request only ever picks from this map, and never names a file. */
export async function pagesOf(
  node: NodeService,
  config: Config,
  observer: Observer,
): Promise<Map<string, Reading<Page>>> {
  const metrics = new Metrics(node, config, observer);
  return new Map([
    ...(await dashboardFiles()),
    ['/healthz', json(() => observer.checkHealth().then(() => ({ healthy: true })))],
    ['/readyz', shared(() => readinessPage(observer))],
    ['/metrics', shared(async () => ({ status: 200, type: METRICS_TYPE, body: Buffer.from(await metrics.text()) }))],
    ['/members', json(observer.members)],
    ['/quorum', json(observer.quorum)],
    ['/roster', json(observer.roster)],
    ['/leases', json(observer.leases)],
    ['/overview', json(() => observer.overview())],
  ]);
}

/** Shared too, so that a large table is turned into text once for all who ask, and held once for all who read slowly. */
function json(read: Reading<unknown>): Reading<Page> {
  return shared(async () => jsonPage(await read()));
}

async function readinessPage(observer: Observer): Promise<Page> {
  const reasons = await observer.obstacles();
  const ready = reasons.length === 0;
  return jsonPage({ ready, reasons }, ready ? 200 : 503);
}

async function dashboardFiles(): Promise<[string, Reading<Page>][]> {
  const files: [string, Reading<Page>][] = [];
  for (const name of await readdir(DASHBOARD_DIR)) {
    const type = FILE_TYPES[extname(name)];
    if (!type) continue;
    const page = { status: 200, type, body: await readFile(new URL(name, DASHBOARD_DIR)) };
    files.push([name === 'index.html' ? '/' : `/${name}`, async () => page]);
  }
  return files;
}
