import { EventEmitter } from 'node:events';
import * as v from 'valibot';
import { checking } from '../api/operations.js';
import { ForgeError, failureOf, messageOf, QUORUM_OFF } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import { only, tags } from '../protocol/core/schemas.js';
import { printable } from '../protocol/core/text.js';
import { WORK_WARNINGS } from '../protocol/core/warnings.js';
import { NO_TAGS } from '../protocol/membership/view/record.js';
import type { Backing } from './backing.js';
import type { CordonOptions, ForgeNode, NodeEventMap, QuorumHandle } from './forge-node.js';
import { messageMethods } from './message-methods.js';
import { optionsOf, signal } from './options.js';
import { workMethods } from './work-methods.js';

const joinedOptions = only({ signal });
const pickOptions = only({ tags: v.optional(tags, {}) });
const cordonOptions = only({ reason: v.optional(v.unknown()) });

/** What a program is given. Its backing stays in this closure, so nothing but the interface can be reached. */
export function handleOf(backing: Backing): ForgeNode {
  const call = checking(backing.call);
  const quorum: QuorumHandle = {
    status: () => call('status'),
    roster: () => call('roster'),
    leases: () => call('leases'),
    lease: (name) => call('lease', { name }),
    revoke: (name) => call('revoke', { name }),
    groups: (name) => call('groups', { name }),
    dropGroup: async (name) => void (await call('dropGroup', { name })),
    dropSchedule: async (name) => void (await call('dropSchedule', { name })),
    evict: async (id) => void (await call('evict', { id })),
    transfer: async (id) => void (await call('transfer', { id })),
    addVoter: async (id) => void (await call('addVoter', { id })),
    removeVoter: async (id) => void (await call('removeVoter', { id })),
    recover: (options) => call('recover', options),
  };
  const methods: Omit<ForgeNode, keyof EventEmitter | 'quorum' | 'id' | 'addr' | 'httpAddr'> = {
    about: () => backing.about(),
    joined: async (options) => joined(backing, optionsOf(joinedOptions, options).signal),
    readiness: () => call('readiness').catch((error) => ({ ready: false, reasons: [failureOf(error)] })),
    members: () => call('members'),
    pick(key, count = 1, options) {
      const wanted = options === undefined ? NO_TAGS : optionsOf(pickOptions, options).tags;
      backing.requireView();
      refuseIf('The key', typeof key === 'string' ? undefined : 'must be text');
      refuseIf('The count', Number.isInteger(count) && count >= 0 ? undefined : 'must be a whole number');
      return count === 0 ? [] : backing.picker.pick(key, count, wanted);
    },
    ...workMethods(backing.work),
    ...messageMethods(backing.work),
    explain: (id) => call('explain', { id }),
    doctor: () => call('doctor'),
    keys: () => call('keys'),
    detectorFigures: () => call('detectorFigures'),
    cordon: async (id, options) => call('cordon', { id, ...(optionsOf(cordonOptions, options) as CordonOptions) }),
    uncordon: (id) => call('uncordon', { id }),
    forget: (id) => call('forget', { id }),
    setTags: (given) => call('setTags', { tags: given }),
    editTags: (set, remove) => call('editTags', { set, remove }),
    setReady: (ready) => call('setReady', { ready }),
    join: (addrs) => call('join', { addrs }),
    reload: () => call('reload'),
    stop: () => backing.stop(),
    leave: () => call('leave'),
    [Symbol.asyncDispose]: () => backing.stop(),
  };
  return Object.defineProperties(Object.assign(emitterOf(backing), methods), {
    id: { enumerable: true, value: backing.about().id },
    // A daemon that restarts may have other ports.
    addr: { enumerable: true, get: () => backing.about().addr },
    httpAddr: { enumerable: true, get: () => backing.httpAddr },
    // Not enumerable, so that logging or spreading a node without a quorum does not throw.
    quorum: {
      get() {
        if (!backing.work.hasQuorum) throw ForgeError.from(QUORUM_OFF);
        return quorum;
      },
    },
  }) as ForgeNode;
}

function joined(backing: Backing, abort: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const settle = (): void => {
      unsubscribe();
      abort?.removeEventListener('abort', settle);
      if (backing.stopReason) reject(backing.stopReason);
      else if (backing.about().joined) resolve();
      else reject(abort?.reason);
    };
    const unsubscribe = backing.subscribe({ event: ({ event }) => event === 'joined' && settle(), stopped: settle });
    abort?.addEventListener('abort', settle);
    if (backing.stopReason || backing.about().joined || abort?.aborted) settle();
  });
}

/** No listener can harm the node, or starve another. */
function emitterOf(backing: Backing): EventEmitter<NodeEventMap> {
  const emitter = new EventEmitter<NodeEventMap>().setMaxListeners(0);
  /** Events go on while the node stops, and a listener cannot know that its call comes too late. */
  const isDueToStop = (error: unknown): boolean =>
    backing.stopReason !== undefined &&
    error instanceof ForgeError &&
    ['STOPPED', backing.stopReason.code].includes(error.code);
  const tell = (name: keyof NodeEventMap, payload: unknown): void => {
    for (const listener of emitter.rawListeners(name) as ((payload: unknown) => unknown)[]) {
      (async () => listener.call(emitter, payload))().catch((error) => {
        if (name !== 'stopped' && isDueToStop(error)) return;
        const message = `A listener for "${name}" threw: ${messageOf(error)}. Catch the error in the listener.`;
        backing.logWarning?.({ event: 'warning', code: 'LISTENER_THREW', message });
        process.emitWarning(printable(message), { code: 'LISTENER_THREW' });
      });
    }
  };
  const isUnheard = (): boolean => emitter.listenerCount('warning') === 0 && !backing.isLogging;
  backing.subscribe({
    event(event) {
      // Work that fails must not do so in silence, and the library logs nothing by default.
      if (event.event === 'warning' && WORK_WARNINGS.includes(event.code) && isUnheard())
        process.emitWarning(printable(event.message), { code: event.code });
      tell(event.event, event);
      tell('event', event);
    },
    stopped: (error) => tell('stopped', error),
  });
  return emitter;
}
