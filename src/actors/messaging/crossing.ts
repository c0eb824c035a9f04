// What passes between the router and the network actor. It crosses as one flat list, which is cloned in a fraction of the
// time that objects take.

import type { Received, Route, Send, StreamEnd } from '../../protocol/core/network.js';
import type { PackedMessages } from '../../wire/fixed-envelope.js';

export type Crossing =
  | Send<PackedMessages>
  | Received<PackedMessages>
  | { readonly type: 'close'; readonly route: Route }
  | { readonly type: 'streamEnded'; readonly route: Route; readonly end: StreamEnd };

export type Flat = (string | number)[];

export function flatten(item: Crossing, into: Flat): void {
  const { addr, serial = 0, connection = 0 } = item.route;
  into.push(item.type, addr, serial, connection);
  if (item.type === 'streamEnded') into.push(item.end);
  else if (item.type !== 'close') {
    const { cluster, from, boot, to, body } = item.message;
    into.push(cluster, from, boot, to, body.packed);
  }
}

export function unflatten(flat: Flat, take: (item: Crossing) => void): void {
  let at = 0;
  const next = <Field>(): Field => flat[at++] as Field;
  while (at < flat.length) {
    const type = next<Crossing['type']>();
    const route: Route = {
      via: 'stream',
      traffic: 'messages',
      addr: next(),
      serial: next(),
      connection: next<number>() || undefined,
    };
    if (type === 'close') take({ type, route });
    else if (type === 'streamEnded') take({ type, route, end: next() });
    else
      take({
        type,
        route,
        message: {
          cluster: next(),
          from: next(),
          boot: next(),
          to: next(),
          body: { type: 'messages', packed: next() },
        },
      });
  }
}
