import { once } from 'node:events';
import { text } from 'node:stream/consumers';

/** One machine of the lab: an address on `eth0`, with no route to anything but the other hosts. */
export class Host {
  #namespace;

  constructor(namespace, { name, ip, dir, port }) {
    this.#namespace = namespace;
    this.name = name;
    this.ip = ip;
    /** For its files. It is removed with the lab. */
    this.dir = dir;
    /** The bridge's end of its link. */
    this.port = port;
  }

  /** Starts any program here, as `child_process.spawn` does. It is killed when the lab ends. */
  spawn(program, args, options) {
    return this.#namespace.spawn(program, args, options);
  }

  /** Runs a program to its end. */
  async exec(program, args, options) {
    const child = this.spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], timeout: 60_000, ...options });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    return { code, stdout, stderr };
  }

  /** Loads nftables commands into this host's own firewall. */
  nft(commands) {
    this.#namespace.run('nft', ['-f', '-'], commands);
  }

  killPrograms() {
    return this.#namespace.killPrograms();
  }

  close() {
    return this.#namespace.close();
  }
}
