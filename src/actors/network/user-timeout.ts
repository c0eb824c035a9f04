import { createRequire } from 'node:module';
import type { Socket } from 'node:net';

const IPPROTO_TCP = 6;
const TCP_USER_TIMEOUT = 18;

type Call = (...args: unknown[]) => number;

let setsockopt: Call | undefined;
let getsockopt: Call | undefined;

/**
 * Node has no call for this option. koffi is optional: without it, or off Linux, the stream's own deadline stands alone.
 * It is loaded on request, and not on import, because ending a thread while it loads an addon aborts the process.
 */
export function loadUserTimeout(): void {
  if (process.platform !== 'linux') return;
  try {
    // `import()` would wait for libuv's pool.
    const koffi: typeof import('koffi') = createRequire(import.meta.url)('koffi');
    const libc = koffi.load(null);
    setsockopt = libc.func('int setsockopt(int, int, int, const uint32_t *, uint32_t)');
    getsockopt = libc.func('int getsockopt(int, int, int, _Out_ uint32_t *, _Inout_ uint32_t *)');
  } catch {
    // It is not installed, or addons are not allowed.
  }
}

function descriptorOf(socket: Socket): number {
  return (socket as Socket & { _handle?: { fd: number } })._handle?.fd ?? -1;
}

/** Has the kernel end a connection whose data stays unacknowledged, rather than retransmit for a quarter of an hour. */
export function setUserTimeout(socket: Socket, timeoutMs: number): void {
  setsockopt?.(descriptorOf(socket), IPPROTO_TCP, TCP_USER_TIMEOUT, [timeoutMs], 4);
}

export function readUserTimeoutMs(socket: Socket): number | undefined {
  const value: [number] = [0];
  return getsockopt?.(descriptorOf(socket), IPPROTO_TCP, TCP_USER_TIMEOUT, value, [4]) === 0 ? value[0] : undefined;
}
