import { Agent as HttpAgent, type IncomingMessage, request } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { ForgeError, messageOf } from '../../../protocol/core/errors.js';
import { quote } from '../../../protocol/core/text.js';
import { Names } from '../../network/names.js';

/** gRPC's status codes. */
const [INVALID_ARGUMENT, UNAUTHENTICATED] = [3, 16];
const IDLE_MS = 2000;
/** Checking a password is costly for etcd. So a sign-in is waited for, and no other follows for a while. */
const SIGN_IN_DEADLINE_MS = 60_000;
const SIGN_IN_GAP_MS = 5000;

class EtcdError extends Error {
  constructor(
    readonly grpcCode: number | undefined,
    message: string,
  ) {
    super(message);
  }
}

interface SignIn {
  readonly token: Promise<string | undefined>;
  endedAtMs: number;
}

/** etcd's v3 API through its JSON gateway, with failover and sign-in. Every call must be safe to repeat. */
export class Gateway {
  readonly #agent: HttpAgent;
  readonly #signIns = new Map<string, SignIn>();
  #current: number;

  constructor(private readonly config: EtcdConfig) {
    const options = { keepAlive: true, timeout: IDLE_MS, lookup: new Names(0).lookup };
    this.#agent = config.endpoints[0]?.startsWith('https:')
      ? new HttpsAgent({ ...options, ...config.tls, rejectUnauthorized: true })
      : new HttpAgent(options);
    this.#current = Math.floor(Math.random() * config.endpoints.length);
  }

  /** Tries each endpoint in turn, and the first once more: its token or its connection may only have been old. */
  async call<Result>(path: string, body: object, timeouts = 1): Promise<Result> {
    const { endpoints, electionTimeoutMs } = this.config;
    for (let tries = 0; ; tries++) {
      const endpoint = endpoints[this.#current] as string;
      try {
        const token = await this.#token(endpoint);
        return await this.#post(endpoint, path, body, timeouts * electionTimeoutMs, token);
      } catch (error) {
        const { grpcCode = 0, message } = error as EtcdError;
        const { endedAtMs = Infinity } = this.#signIns.get(endpoint) ?? {};
        const isTokenRefused = [INVALID_ARGUMENT, UNAUTHENTICATED].includes(grpcCode);
        // A restored etcd stays silent on a token from later than its backup.
        if (isTokenRefused || performance.now() - endedAtMs > SIGN_IN_GAP_MS) this.#signIns.delete(endpoint);
        if (error instanceof ForgeError) throw error;
        if (tries === endpoints.length || message.includes('space exceeded')) throw unavailable(endpoint, error);
        if (!isTokenRefused && endpoints[this.#current] === endpoint)
          this.#current = (this.#current + 1) % endpoints.length;
      }
    }
  }

  /** A call waits only so long for the sign-in, which goes on without it. */
  async #token(endpoint: string): Promise<string | undefined> {
    const { user, electionTimeoutMs } = this.config;
    if (user === undefined) return undefined;
    const { token, endedAtMs } = this.#signIns.get(endpoint) ?? this.#signIn(endpoint, user);
    if (endedAtMs < Infinity) return token;
    const late = sleep(electionTimeoutMs).then(() => Promise.reject(new Error('its sign-in is slow')));
    return Promise.race([token, late]);
  }

  #signIn(endpoint: string, name: string): SignIn {
    const { password } = this.config;
    const token = this.#post<{ token: string }>(endpoint, 'auth/authenticate', { name, password }, SIGN_IN_DEADLINE_MS)
      .then(
        (answer) => answer.token,
        (error: EtcdError) => {
          // If it is turned on, the next call is refused and comes back here.
          if (error.message.includes('authentication is not enabled')) return undefined;
          if (error.grpcCode === INVALID_ARGUMENT)
            throw new ForgeError(
              'NO_QUORUM',
              `etcd refused the user ${quote(name)}. Correct "quorum.user" or its password.`,
            );
          this.#signIns.delete(endpoint);
          throw error;
        },
      )
      .finally(() => {
        signIn.endedAtMs = performance.now();
      });
    const signIn: SignIn = { token, endedAtMs: Infinity };
    this.#signIns.set(endpoint, signIn);
    return signIn;
  }

  async #post<Result>(endpoint: string, path: string, body: object, timeout: number, token?: string): Promise<Result> {
    // A member that has lost its leader then fails at once, rather than stay silent.
    const headers = { 'grpc-metadata-hasleader': 'true', ...(token && { authorization: token }) };
    const options = { method: 'POST', agent: this.#agent, headers, signal: AbortSignal.timeout(timeout) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${endpoint}/v3/${path}`, options, resolve).on('error', reject).end(JSON.stringify(body));
    });
    const json = await text(response);
    if (!json.startsWith('{')) throw new EtcdError(undefined, `HTTP ${response.statusCode}: ${json.slice(0, 200)}`);
    const answer = JSON.parse(json);
    if (response.statusCode !== 200) throw new EtcdError(answer.code, String(answer.message).slice(0, 200));
    return answer;
  }
}

function unavailable(endpoint: string, error: unknown): ForgeError {
  const cause =
    (error as Error).name === 'AbortError' ? 'no answer in time' : messageOf(error).replace(/\s+/g, ' ').trim();
  const remedy = cause.includes('space exceeded')
    ? 'Compact and defragment it, then run "etcdctl alarm disarm"'
    : 'Bring a majority of it back, or correct the endpoints, certificates and user in "quorum"';
  return new ForgeError('NO_QUORUM', `etcd cannot be used (${endpoint}: ${cause}). ${remedy}.`);
}
