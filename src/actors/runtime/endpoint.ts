import type { Endpoint } from 'comlink';
import type { Port } from './platform.js';

/** A port, as comlink wants it, with only its own messages. Given the port itself, Node would build a `MessageEvent` around every message. */
export function endpointOf(port: Port): Endpoint {
  return {
    postMessage: port.postMessage.bind(port),
    addEventListener: (_, listener) =>
      port.on('message', (data: object) => 'id' in data && (listener as (event: object) => void)({ data })),
    // It is asked for only when the thread is gone.
    removeEventListener: () => undefined,
  };
}
