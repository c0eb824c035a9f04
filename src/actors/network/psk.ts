import type { Socket } from 'node:net';
import { connect, createSecureContext, TLSSocket, type TLSSocketOptions } from 'node:tls';
import { derive, fingerprint } from '../../wire/keys.js';

/** TLS 1.3 under a pre-shared key. The caller names its key by fingerprint, so several can be valid at once. */
export class Psk {
  readonly #secrets: Map<string, Buffer>;
  readonly #identity: string;
  readonly #secureContext = createSecureContext({
    // Without this, a client would also trust any public certificate.
    ca: [],
    minVersion: 'TLSv1.3',
    // An external key needs a SHA-256 suite.
    ciphers: 'TLS_AES_128_GCM_SHA256',
    // Left to choose, Node 20 takes P-384 and Node 24 a post-quantum hybrid, at five and two times the cost.
    // The shared key goes into every session key, so breaking the curve alone reads nothing.
    ecdhCurve: 'X25519',
  });

  constructor(keys: readonly [string, ...string[]]) {
    this.#secrets = new Map(keys.map((key) => [fingerprint(key), derive(key, 'stream')]));
    this.#identity = fingerprint(keys[0]);
  }

  /** Emits `secureConnect` when both sides have proved the key. */
  client(socket: Socket): TLSSocket {
    return connect({
      socket,
      secureContext: this.#secureContext,
      pskCallback: () => ({ identity: this.#identity, psk: this.#secrets.get(this.#identity) as Buffer }),
      // Said aloud, or NODE_TLS_REJECT_UNAUTHORIZED=0 would let any certificate stand in for the key.
      rejectUnauthorized: true,
      checkServerIdentity: () => undefined,
    });
  }

  /** It has no certificate, so a handshake without the key fails. */
  server(socket: Socket): TLSSocket {
    const pskCallback = (_: TLSSocket, identity: string): Buffer | null => this.#secrets.get(identity) ?? null;
    const options = { isServer: true, secureContext: this.#secureContext, pskCallback };
    return new TLSSocket(socket, options as TLSSocketOptions);
  }
}
