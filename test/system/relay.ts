import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A TCP proxy in front of one server, for faults that only one client is to suffer. */
export class Relay {
  /** Every request that has come, whether or not it was passed on. */
  readonly requests: string[] = [];
  /** Says which requests vanish, and whose answers do. Nothing is closed, so the client hears only silence. */
  swallows = (_request: string) => false;
  url = '';
  readonly #server = createServer((client) => this.#join(client));
  readonly #clients = new Set<Socket>();
  #target: URL;

  constructor(target: string) {
    this.#target = new URL(target);
  }

  get connections() {
    return this.#clients.size;
  }

  async start() {
    await once(this.#server.listen(0, this.#target.hostname), 'listening');
    const port = String((this.#server.address() as AddressInfo).port);
    this.url = Object.assign(new URL(this.#target), { port }).href.replace(/\/$/, '');
    return this;
  }

  redirect(target: string) {
    this.#target = new URL(target);
    for (const client of this.#clients) client.destroy();
  }

  /** New connections go to that server. Those that are open stay silent. */
  failOver(target: string) {
    this.#target = new URL(target);
    this.swallows = () => false;
    for (const client of this.#clients) client.removeAllListeners('data');
  }

  close() {
    this.#server.close();
    for (const client of this.#clients) client.destroy();
  }

  #join(client: Socket) {
    const server = connect({ port: Number(this.#target.port), host: this.#target.hostname, noDelay: true });
    let request = '';
    this.#clients.add(client.setNoDelay());
    client.on('data', (chunk) => {
      request = String(chunk);
      this.requests.push(request);
      if (!this.swallows(request)) server.write(chunk);
    });
    server.on('data', (chunk) => this.swallows(request) || client.write(chunk));
    client.on('close', () => {
      this.#clients.delete(client);
      server.destroy();
    });
    server.on('close', () => client.end());
    for (const socket of [client, server]) socket.on('error', () => undefined);
  }
}
