import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';

/**
 * A network namespace and the programs in it. It has no name that could clash or be left behind: it lasts as long
 * as a keeper process, which ends when its input closes, and the kernel kills the programs when this process dies.
 * So nothing outlives a run, however that ends.
 */
export class Namespace {
  #keeper;
  #filesFrom;
  #programs = new Set();

  /** It sees the mounts of `filesFrom`, or else has its own. `removeAtEnd` is a directory. */
  static async create({ filesFrom, removeAtEnd = '' }) {
    // The second try is for a program that was still writing as it was killed.
    const script = 'echo; cat; [ -z "$1" ] || rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }';
    const kinds = filesFrom ? ['--net'] : ['--net', '--mount'];
    const keeper = spawn('unshare', [...kinds, 'sh', '-c', script, 'keeper', removeAtEnd], {
      stdio: ['pipe', 'pipe', 'ignore'],
      detached: true,
    });
    await once(keeper.stdout, 'readable');
    if (!keeper.stdout.read()) throw new Error('unshare could not make a network namespace');
    return new Namespace(keeper, filesFrom);
  }

  constructor(keeper, filesFrom = undefined) {
    this.#keeper = keeper;
    this.#filesFrom = filesFrom ?? this;
  }

  /** How `ip` and `nsenter` name it. */
  get pid() {
    if (!this.#keeper.stdin.writable) throw new Error('This lab is closed');
    return this.#keeper.pid;
  }

  /** Runs a short command to its end, and returns what it printed. */
  run(program, args, input = '') {
    return execFileSync('nsenter', this.#enter(program, args), { input, encoding: 'utf8', stdio: 'pipe' });
  }

  /** As `child_process.spawn`. The child is the program itself, so signals reach it. */
  spawn(program, args = [], { cwd, ...options } = {}) {
    const command = this.#enter('setpriv', ['--pdeathsig', 'KILL', program, ...args], cwd);
    // Linux shares out the CPU by session, so with its own a busy program takes less from the other hosts.
    const child = spawn('nsenter', command, { detached: true, ...options });
    this.#programs.add(child);
    return child.once('exit', () => this.#programs.delete(child));
  }

  async killPrograms() {
    await Promise.all([...this.#programs].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  }

  async close() {
    await this.killPrograms();
    if (!this.#keeper.stdin.writable) return;
    this.#keeper.stdin.end();
    await once(this.#keeper, 'exit');
  }

  #enter(program, args, cwd = process.cwd()) {
    const namespaces = [`--net=/proc/${this.pid}/ns/net`, `--mount=/proc/${this.#filesFrom.pid}/ns/mnt`];
    return [...namespaces, 'env', `--chdir=${cwd}`, program, ...args];
  }
}
