const listeners = new WeakMap<AbortSignal, { readonly actions: Set<() => void>; handleEvent(): void }>();

/** Returns how to stop listening. A signal gets one listener however many wait on it, since Node warns at eleven. */
export function onAbort(signal: AbortSignal, action: () => void): () => void {
  const listener = listeners.get(signal) ?? {
    actions: new Set<() => void>(),
    handleEvent(): void {
      for (const each of this.actions) each();
    },
  };
  listener.actions.add(action);
  listeners.set(signal, listener);
  signal.addEventListener('abort', listener);
  return () => {
    listener.actions.delete(action);
    if (listener.actions.size === 0) signal.removeEventListener('abort', listener);
  };
}
