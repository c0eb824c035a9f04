import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Registry } from 'prom-client';
import type { Config } from '../../config/config.js';
import { printable } from '../../protocol/core/text.js';
import type { NodeService } from '../service.js';
import { ownRegistry } from './metrics.js';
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

/** Every path but /events and /targets. A request only ever picks from this map, and never names a file. */
export async function pagesOf(
  node: NodeService,
  config: Config,
  observer: Observer,
): Promise<Map<string, Reading<Page>>> {
  const registry = ownRegistry(node, config, observer);
  return new Map([
    ...(await dashboardFiles()),
    ['/healthz', json(() => observer.checkHealth().then(() => ({ healthy: true })))],
    ['/readyz', shared(() => readinessPage(observer))],
    ['/metrics', shared(() => metricsPage(registry, observer))],
    ['/members', json(observer.members)],
    ['/quorum', json(observer.quorum)],
    ['/roster', json(observer.roster)],
    ['/leases', json(observer.leases)],
    ['/overview', json(() => observer.overview())],
    ['/overview/work', json(observer.work)],
  ]);
}

/** Shared too, so that a large table is turned into text once for all who ask, and held once for all who read slowly. */
function json(read: Reading<unknown>): Reading<Page> {
  return shared(async () => jsonPage(await read()));
}

async function readinessPage(observer: Observer): Promise<Page> {
  const readiness = await observer.readiness();
  return jsonPage(readiness, readiness.ready ? 200 : 503);
}

/** A node whose actors do not answer fails the scrape, so that Prometheus shows it as down. */
async function metricsPage(registry: Registry, observer: Observer): Promise<Page> {
  const [text] = await Promise.all([registry.metrics(), observer.checkHealth()]);
  return { status: 200, type: registry.contentType, body: Buffer.from(text) };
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
