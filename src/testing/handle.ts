import type { Clock } from '../actors/runtime/platform.js';
import type { ForgeNode } from '../node/forge-node.js';
import { ownClock, type Time } from './time.js';

/** Their results have methods that wait on the cluster too. */
const GIVE_HANDLES = ['acquireLease', 'tryAcquireLease', 'watchLease', 'singleton', 'every', 'shards'];

type Methods = Record<string | symbol, unknown>;

/** Makes time pass while a test awaits any of a node's methods, which would otherwise wait for ever. */
export function movingTime(node: ForgeNode, time: Time, clock: Clock): ForgeNode {
  function adapt<Handle>(handle: Handle, names = handle && Reflect.ownKeys(handle)): Handle {
    if (!handle || !names) return handle;
    const original = handle as Methods;
    const adapted = Object.isFrozen(handle) ? { ...original } : original;
    for (const name of names) {
      const method = original[name];
      if (typeof method === 'function') adapted[name] = adaptMethod(String(name), method.bind(original));
    }
    return adapted as Handle;
  }

  function adaptMethod(name: string, method: (...given: unknown[]) => unknown): (...given: unknown[]) => unknown {
    const adaptResult = (result: unknown): unknown =>
      GIVE_HANDLES.includes(name) ? adapt(result, name === 'watchLease' ? ['next', 'return'] : undefined) : result;
    return (...given) => {
      const result = ownClock.run(clock, method, ...given);
      if (!(result instanceof Promise)) return adaptResult(result);
      return time.passingFor(result.then(adaptResult), `${name}() on ${node.id}`);
    };
  }

  adapt(node.quorum);
  return adapt(node);
}
