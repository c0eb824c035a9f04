import { Agent as HttpAgent, type IncomingMessage, request } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { ForgeError, messageOf } from '../../../protocol/core/errors.js';
import { backoff } from '../../../protocol/core/random.js';
import { quote } from '../../../protocol/core/text.js';
import { patienceMs } from '../../../protocol/quorum/settings.js';
import { Names } from '../../network/names.js';

/** The gRPC status codes that callers tell apart. */
export const GRPC = { invalidArgument: 3, notFound: 5, failedPrecondition: 9, outOfRange: 11, unauthenticated: 16 };
const FINAL_CODES = [GRPC.notFound, GRPC.failedPrecondition, GRPC.outOfRange];

const RETRY_BASE_MS = 25;
const RETRY_CAP_MS = 250;
const MAX_CALL_SOCKETS = 32;
/** Checking a password is costly for etcd, so a refusal stands this long. */
const REFUSAL_MS = 5000;

class EtcdError extends Error {
  constructor(
    readonly grpcCode: number | undefined,
    message: string,
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof EtcdError && codes.includes(error.grpcCode ?? 0);
}

/** etcd's v3 API through its JSON gateway, with failover and sign-in. Every call must be safe to repeat. */
export class Gateway {
  readonly #agents: { readonly calls: HttpAgent; readonly streams: HttpAgent };
  #current: number;
  #token: Promise<string | undefined> | undefined;

  constructor(private readonly config: EtcdConfig) {
    const isTls = config.endpoints[0]?.startsWith('https:');
    const { lookup } = new Names(0);
    const agent = (options: object): HttpAgent =>
      isTls
        ? new HttpsAgent({ ...options, lookup, ...config.tls, rejectUnauthorized: true })
        : new HttpAgent({ ...options, lookup });
    this.#agents = { calls: agent({ keepAlive: true, maxSockets: MAX_CALL_SOCKETS }), streams: agent({}) };
    this.#current = Math.floor(Math.random() * config.endpoints.length);
  }

  /** Throws an `EtcdError` for etcd's own final word, and `NO_QUORUM` when no member gives one in time. */
  async call<Result>(path: string, body: object): Promise<Result> {
    const { endpoints, electionTimeoutMs } = this.config;
    const deadlineMs = performance.now() + patienceMs(this.config);
    for (let failures = 0; ; failures++) {
      const tried = this.#current;
      const signal = AbortSignal.timeout(
        Math.max(1, Math.ceil(Math.min(electionTimeoutMs, deadlineMs - performance.now()))),
      );
      const token = this.#signIn(signal);
      try {
        return await this.#post(path, body, signal, await token);
      } catch (error) {
        if (error instanceof ForgeError || hasCode(error, ...FINAL_CODES)) throw error;
        // A token expires, and a member that restarts forgets those that it had.
        if (!hasCode(error, GRPC.unauthenticated, GRPC.invalidArgument)) this.#moveOn(tried);
        else if (this.#token === token) this.#token = undefined;
        const pauseMs = failures < endpoints.length ? 0 : backoff(Math.random, failures, RETRY_BASE_MS, RETRY_CAP_MS);
        if (performance.now() + pauseMs >= deadlineMs - RETRY_CAP_MS) {
          // A restored etcd stays silent on a token from later than its backup.
          if (this.#token === token) this.#token = undefined;
          throw unavailable(endpoints[tried], error);
        }
        await sleep(pauseMs);
      }
    }
  }

  /** Each message of a stream, until it breaks or the signal aborts. */
  async *stream<Result>(path: string, body: object, signal: AbortSignal): AsyncGenerator<Result> {
    const response = await this.#request(path, body, signal, await this.#signIn(signal), this.#agents.streams);
    try {
      for await (const line of createInterface({ input: response })) yield parse(line, response);
    } finally {
      response.destroy();
    }
  }

  #moveOn(failed: number): void {
    if (this.#current === failed) this.#current = (failed + 1) % this.config.endpoints.length;
  }

  #signIn(signal: AbortSignal): Promise<string | undefined> | undefined {
    const { user: name, password } = this.config;
    if (name === undefined) return undefined;
    this.#token ??= this.#post<{ token: string }>('auth/authenticate', { name, password }, signal).then(
      ({ token }) => token,
      (error) => {
        // Its sign-in is off. If that is turned on, the next call is refused and comes back here.
        if (hasCode(error, GRPC.failedPrecondition)) return undefined;
        if (!hasCode(error, GRPC.invalidArgument)) {
          this.#token = undefined;
          throw error;
        }
        void sleep(REFUSAL_MS).then(() => {
          this.#token = undefined;
        });
        throw new ForgeError(
          'NO_QUORUM',
          `etcd refused the user ${quote(name)}. Correct "quorum.user" or its password.`,
        );
      },
    );
    return this.#token;
  }

  async #post<Result>(path: string, body: object, signal: AbortSignal, token?: string): Promise<Result> {
    const response = await this.#request(path, body, signal, token, this.#agents.calls);
    return parse(await text(response), response);
  }

  #request(
    path: string,
    body: object,
    signal: AbortSignal,
    token: string | undefined,
    agent: HttpAgent,
  ): Promise<IncomingMessage> {
    // A member that has lost its leader then fails at once, and ends its watches, rather than stay silent.
    const headers = { 'grpc-metadata-hasleader': 'true', ...(token && { authorization: token }) };
    return new Promise((resolve, reject) => {
      request(`${this.config.endpoints[this.#current]}/v3/${path}`, { method: 'POST', agent, headers, signal }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  }
}

/** A call's answer is bare, and a stream's is wrapped in `result`. Each has its own shape of error. */
function parse<Result>(json: string, { statusCode }: IncomingMessage): Result {
  if (!json.startsWith('{')) throw new EtcdError(undefined, `HTTP ${statusCode}: ${json.slice(0, 200)}`);
  const answer = JSON.parse(json);
  const error = typeof answer.error === 'object' ? answer.error : statusCode === 200 ? undefined : answer;
  if (error) throw new EtcdError(error.grpc_code ?? error.code, String(error.message).slice(0, 200));
  return answer.result ?? answer;
}

function unavailable(endpoint: string | undefined, error: unknown): ForgeError {
  const cause =
    (error as Error).name === 'AbortError' ? 'no answer in time' : messageOf(error).replace(/\s+/g, ' ').trim();
  return new ForgeError(
    'NO_QUORUM',
    `etcd cannot be used (${endpoint}: ${cause}). Bring a majority of it back, or correct the endpoints, certificates and user in "quorum".`,
  );
}
