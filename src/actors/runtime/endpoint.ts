import type { MessagePort } from 'node:worker_threads';
import type { Endpoint } from 'comlink';

/** Node's ports are event targets, as comlink expects. Only their type declarations differ from a browser's. */
export function endpointOf(port: MessagePort): Endpoint {
  return port as unknown as Endpoint;
}
