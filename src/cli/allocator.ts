const INTERVAL_MS = 10_000;
const M_TRIM_THRESHOLD = -1;
/** glibc's own first value, which it raises for good at the first large `free` unless it has been set. */
const TRIM_THRESHOLD_BYTES = 128 * 1024;

/**
 * glibc keeps what V8's compiler threads have freed: a tenth of a node's memory. This has it given back.
 * It is for the daemon alone, since an embedding program's allocator is not ours to tune.
 */
export function trimAllocatorRegularly(): void {
  const begin = async (): Promise<void> => {
    const libc = (await import('koffi')).default.load(null);
    const trim = libc.func('int malloc_trim(size_t)');
    libc.func('int mallopt(int, int)')(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    trim(0);
    setInterval(() => trim(0), INTERVAL_MS).unref();
  };
  // koffi is optional, and other C libraries have no such calls.
  setTimeout(() => begin().catch(() => undefined), INTERVAL_MS).unref();
}
