import { createRequire } from 'node:module';
import type { Socket } from 'node:net';

const IPPROTO_TCP = 6;
const TCP_USER_TIMEOUT = 18;

let setsockopt: ((...args: unknown[]) => number) | undefined;

/** Node has no call for this option. Without koffi, which is optional, or off Linux, the stream's deadline stands alone. */
export function loadUserTimeout(): void {
  if (process.platform !== 'linux') return;
  try {
    // `import()` would wait for libuv's pool.
    const koffi: typeof import('koffi') = createRequire(import.meta.url)('koffi');
    setsockopt = koffi.load(null).func('int setsockopt(int, int, int, const uint32_t *, uint32_t)');
  } catch {
    // It is not installed, or addons are not allowed.
  }
}

/** Has the kernel end a connection whose data stays unacknowledged, rather than retransmit for a quarter of an hour. */
export function setUserTimeout(socket: Socket, timeoutMs: number): void {
  const descriptor = (socket as Socket & { _handle?: { fd: number } })._handle?.fd ?? -1;
  setsockopt?.(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, [timeoutMs], 4);
}
