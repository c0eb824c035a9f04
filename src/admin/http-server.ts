import { createServer, type RequestListener, type Server } from 'node:http';

const MAX_CONNECTIONS = 256;
const REQUEST_DEADLINE_MS = 5000;
/** Time for the answers under way, such as the one to `leave`, to go out. */
const CLOSE_GRACE_MS = 250;

export function boundedServer(listener: RequestListener): Server {
  const timeouts = { requestTimeout: REQUEST_DEADLINE_MS, headersTimeout: REQUEST_DEADLINE_MS };
  const server = createServer({ ...timeouts, connectionsCheckingInterval: REQUEST_DEADLINE_MS }, listener);
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}

export function closeServer(server: Server): void {
  server.close();
  setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS).unref();
}
