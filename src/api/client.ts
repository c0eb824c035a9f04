import { type IncomingMessage, request } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { ForgeError, messageOf, type Outcome, unwrap } from '../protocol/core/errors.js';
import type { RunnerNotice } from '../protocol/work/io.js';
import { connectTo, controlSocketOf } from '../storage/unix-sockets.js';
import type { Caller } from './operations.js';
import type { NodeEvent } from './service.js';

const ANSWER_DEADLINE_MS = 10_000;

/** forge-cli's end of the control socket. */
export class Client {
  constructor(readonly dataDir: string) {}

  readonly call: Caller = async (name, ...[input = {}]) =>
    this.#valueOf<never>(await this.#request('POST', `/${name}`, JSON.stringify(input)));

  /** Ends when the node stops, and throws if it is lost. */
  events(): AsyncGenerator<NodeEvent> {
    return this.#stream('/events');
  }

  /** The notices for all of the node's holders and waiters. It throws when the node is lost, or `signal` aborts. */
  leaseNotices(signal: AbortSignal): AsyncGenerator<RunnerNotice> {
    return this.#stream('/waiting', signal);
  }

  async *#stream<Item>(path: string, signal?: AbortSignal): AsyncGenerator<Item> {
    const response = await this.#request('GET', path, undefined, signal);
    if (response.statusCode !== 200) return this.#valueOf(response);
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

  async #valueOf<Value>(response: IncomingMessage): Promise<Value> {
    const outcome = await json(response).catch((error) => {
      throw this.#lost(error);
    });
    return unwrap(outcome as Outcome<Value>);
  }

  async #request(method: string, path: string, body?: string, signal?: AbortSignal): Promise<IncomingMessage> {
    const socket = await connectTo(controlSocketOf(this.dataDir)).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'EAGAIN') {
        throw new ForgeError(
          'LIMIT_EXCEEDED',
          `More connections are waiting for the node in ${this.dataDir} than the system allows. See whether it is paused, and try again.`,
        );
      }
      const message =
        error.code === 'EACCES'
          ? `This user may not open the node in ${this.dataDir}. Run forge-cli as the node's own user.`
          : `No node is running in ${this.dataDir}. Start it with "forge-cli agent", or name its file with --config.`;
      throw new ForgeError('NOT_RUNNING', message);
    });
    return new Promise((resolve, reject) => {
      socket.setTimeout(ANSWER_DEADLINE_MS, () => {
        const message = `The node in ${this.dataDir} did not answer in ${ANSWER_DEADLINE_MS / 1000} s, and may still carry the command out. See whether it is paused, or its main thread blocked.`;
        socket.destroy(new ForgeError('TIMEOUT', message));
      });
      request({ createConnection: () => socket, method, path, signal }, resolve)
        .on('error', (error) => reject(this.#lost(error)))
        .end(body);
    });
  }

  #lost(error: unknown): ForgeError {
    if (error instanceof ForgeError) return error;
    return new ForgeError(
      'NOT_RUNNING',
      `Lost the node in ${this.dataDir} (${messageOf(error)}). See its log, and try again.`,
    );
  }
}
