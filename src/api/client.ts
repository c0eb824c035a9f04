import { accessSync, constants } from 'node:fs';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { dirname } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Failure, ForgeError, messageOf } from '../protocol/core/errors.js';
import { backoff } from '../protocol/core/random.js';
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS } from '../protocol/messaging/packets.js';
import { connectTo, controlSocketOf, identityOf, requireUnixSockets } from '../storage/unix-sockets.js';
import type { NodeEvent } from './events.js';
import type { Snapshot } from './mirror.js';
import type { Caller } from './operations.js';

export const API_PATH = '/v1/';
export const MAX_CALL_BYTES = 128 * 1024;
/** It changes with anything in session/items.ts, and both ends must have the same. */
export const SESSION_PROTOCOL = 'forge-session/1';

const ANSWER_DEADLINE_MS = 10_000;
/** A node that leaves first drains its own work, and that of its clients. */
const LEAVE_MS = 20_000;
/** A crowd that connects at once is turned away or hung up on in part, before anything has been read. */
const MAX_TRIES = 8;

/** A client of a node's socket, with one connection for each call. */
export class Client {
  constructor(readonly dataDir: string) {
    requireUnixSockets();
  }

  readonly call: Caller = async (name, ...[input = {}]) => {
    const extraMs = extraMsOf(name, input);
    const response = await this.#request(name, { body: JSON.stringify(input), extraMs });
    return ((await this.#valueOf(response)) ?? undefined) as never;
  };

  /** Ends when the node stops, and throws if it is lost. */
  async *events(): AsyncGenerator<Snapshot | NodeEvent> {
    const { createInterface } = await import('node:readline');
    const response = await this.#request('events', {});
    if (response.statusCode !== 200) await this.#valueOf(response);
    response.socket.setTimeout(0);
    try {
      for await (const line of createInterface({ input: response })) yield JSON.parse(line);
    } catch (error) {
      throw this.#lost(error);
    } finally {
      // Left open, it would keep this process alive.
      response.destroy();
    }
  }

  /** The socket keeps its deadline, for the caller to lift. */
  async openSession(id: string, kind: string): Promise<Socket> {
    const headers = { connection: 'upgrade', upgrade: SESSION_PROTOCOL };
    for (let tries = 1; ; tries++) {
      const query = new URLSearchParams({ id, kind, socket: identityOf(controlSocketOf(this.dataDir)) });
      const response = await this.#request(`session?${query}`, { headers }).catch((error: ForgeError) => {
        if (!error.cause || tries === MAX_TRIES) throw error;
      });
      if (response?.statusCode === 101) return response.socket;
      if (response && (response.statusCode !== 503 || tries === MAX_TRIES)) throw await this.#failureOf(response);
      response?.destroy();
      await sleep(backoff(Math.random, tries, 20, 2000));
    }
  }

  async #valueOf(response: IncomingMessage): Promise<unknown> {
    if (response.statusCode !== 200) throw await this.#failureOf(response);
    return this.#jsonOf(response);
  }

  async #failureOf(response: IncomingMessage): Promise<ForgeError> {
    const failure = (await this.#jsonOf(response)) as Failure;
    if (failure.code) return ForgeError.from(failure);
    return new ForgeError('NOT_SUPPORTED', `The node in ${this.dataDir} is of version 0.1.0. Restart it on this one.`);
  }

  #jsonOf(response: IncomingMessage): Promise<unknown> {
    return json(response).catch((error) => Promise.reject(this.#lost(error)));
  }

  async #request(
    path: string,
    { body, headers, extraMs = 0 }: { body?: string; headers?: OutgoingHttpHeaders; extraMs?: number },
  ): Promise<IncomingMessage> {
    const socket = await connectTo(controlSocketOf(this.dataDir)).catch((error) => {
      throw this.#unreached(error);
    });
    const deadlineMs = ANSWER_DEADLINE_MS + extraMs;
    return new Promise((resolve, reject) => {
      socket.setTimeout(deadlineMs, () => {
        const message = `The node in ${this.dataDir} did not answer in ${deadlineMs / 1000} s, and may still carry the command out. See whether it is paused, or its main thread blocked.`;
        socket.destroy(new ForgeError('TIMEOUT', message));
      });
      const method = body === undefined ? 'GET' : 'POST';
      request({ createConnection: () => socket, method, path: API_PATH + path, headers }, resolve)
        .on('upgrade', (response, _, head) => {
          socket.on('error', () => undefined).unshift(head);
          resolve(response);
        })
        .on('error', (error) => reject(this.#lost(error)))
        .end(body);
    });
  }

  #unreached({ code }: NodeJS.ErrnoException): ForgeError {
    const { dataDir } = this;
    if (code === 'EAGAIN') {
      const message = `More connections are waiting for the node in ${dataDir} than the system allows. See whether it is paused, and try again.`;
      return new ForgeError('LIMIT_EXCEEDED', message);
    }
    if (code === 'EMFILE' || code === 'ENFILE')
      return new ForgeError('LIMIT_EXCEEDED', 'This process can open no more sockets. Raise its limit on open files.');
    const message =
      code === 'EACCES'
        ? `This user may not open ${firstClosed(controlSocketOf(dataDir))}. Run as the node's own user, or be in its "socketGroup" and able to enter every folder on the way.`
        : `No node is running in ${dataDir}. Start it with "forge-cli agent", or name its config file.`;
    return new ForgeError('NOT_RUNNING', message);
  }

  #lost(error: unknown): ForgeError {
    if (error instanceof ForgeError) return error;
    return new ForgeError(
      'NOT_RUNNING',
      `Lost the node in ${this.dataDir} (${messageOf(error)}). See its log, and try again.`,
      { cause: error },
    );
  }
}

/** How much longer than any other call this one may take. */
function extraMsOf(name: string, input: { readonly timeoutMs?: number } | null): number {
  if (name === 'broadcast') return Math.min(input?.timeoutMs ?? DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS);
  return name === 'leave' ? LEAVE_MS : 0;
}

/** The outermost folder on the way that this user cannot enter, or else the path itself. */
function firstClosed(path: string): string {
  try {
    accessSync(dirname(path), constants.X_OK);
    return path;
  } catch {
    return dirname(path) === path ? path : firstClosed(dirname(path));
  }
}
