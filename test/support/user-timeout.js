import koffi from 'koffi';

/** Asks the kernel for TCP_USER_TIMEOUT. */
export function readUserTimeoutMs(socket) {
  if (process.platform !== 'linux') return undefined;
  const value = [0];
  const getsockopt = koffi.load(null).func('int getsockopt(int, int, int, _Out_ uint32_t *, _Inout_ uint32_t *)');
  return getsockopt(socket._handle.fd, 6, 18, value, [4]) === 0 ? value[0] : undefined;
}
