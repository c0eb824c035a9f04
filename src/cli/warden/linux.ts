import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants } from 'node:os';

const PR_SET_CHILD_SUBREAPER = 36;
const WNOHANG = 1;
const WUNTRACED = 2;
const F_SETFL = 4;
const F_SETOWN = 8;
const F_SETSIG = 10;
const O_ASYNC = 0x2000;
const O_CLOEXEC = 0x80000;
const CLOCK_BOOTTIME = 7;
const WATCHDOG_REPEAT_MS = 20;

type Koffi = typeof import('koffi').default;

/** The system calls that contain a command, and that Node lacks. */
export class Linux {
  readonly #libc: ReturnType<Koffi['load']>;
  readonly #functions = new Map<string, (...args: unknown[]) => number>();

  /** Undefined off Linux, without koffi, and on a kernel that does not list a process's children. */
  static load(): Linux | undefined {
    if (process.platform !== 'linux' || !existsSync(`/proc/self/task/${process.pid}/children`)) return undefined;
    try {
      return new Linux(createRequire(import.meta.url)('koffi'));
    } catch {
      return undefined;
    }
  }

  private constructor(private readonly koffi: Koffi) {
    // Before glibc 2.34 the timers are only here. The rest of libc is found through it.
    this.#libc = koffi.load('librt.so.1');
  }

  /** Orphaned descendants become this process's children, and not init's. It lasts through `exec`. */
  becomeSubreaper(): void {
    this.#call('int prctl(int, long, long, long, long)', PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  }

  /** Returns a function to call again within its timeout. If not, as under SIGSTOP, the kernel keeps sending SIGCONT. */
  watchdog(): (timeoutMs: number) => void {
    const timer = [0];
    const event = new Int32Array(16);
    event[this.koffi.sizeof('void *') / 4] = constants.signals.SIGCONT;
    this.#call('int timer_create(int, void *, _Out_ intptr_t *)', CLOCK_BOOTTIME, event, timer);
    // The kernel does not repeat a signal that is ignored.
    process.on('SIGCONT', () => undefined);
    return (timeoutMs) => {
      // Zero would disarm it.
      const times = [WATCHDOG_REPEAT_MS, Math.max(1, timeoutMs)].flatMap(timespec);
      this.#call('int timer_settime(intptr_t, int, long *, void *)', timer[0], 0, times, null);
    };
  }

  /**
   * Has the kernel signal `target`, a pid or a negated process group, when this process dies: whichever end of
   * the pipe is closed first, the other end signals its owner.
   */
  signalOnExit(target: number, signal: NodeJS.Signals): void {
    const fcntl = 'int fcntl(int, int, long)';
    for (const fd of this.pipe()) {
      this.#call(fcntl, fd, F_SETOWN, target);
      this.#call(fcntl, fd, F_SETSIG, constants.signals[signal]);
      this.#call(fcntl, fd, F_SETFL, O_ASYNC);
    }
  }

  /** Collects a child that has ended or stopped, with its wait status. Node collects only those that it spawned. */
  wait(): { pid: number; status: number } | undefined {
    const status: [number] = [0];
    const pid = this.#call('int waitpid(int, _Out_ int *, int)', -1, status, WNOHANG | WUNTRACED);
    return pid > 0 ? { pid, status: status[0] } : undefined;
  }

  groupOf(pid: number): number {
    return this.#call('int getpgid(int)', pid);
  }

  leaveSession(): void {
    this.#call('int setsid()');
  }

  pipe(): [read: number, write: number] {
    const fds = new Int32Array(2);
    if (this.#call('int pipe2(void *, int)', fds, O_CLOEXEC) < 0) throw new Error('No descriptors are left.');
    return [...fds] as [number, number];
  }

  /** Replaces this process. Returns only if that fails. */
  exec(argv: string[], stdin: number): void {
    this.#call('int dup2(int, int)', stdin, 0);
    this.#call('int execv(const char *, const char **)', argv[0], [...argv, null]);
  }

  #call(prototype: string, ...args: unknown[]): number {
    const call = this.#functions.get(prototype) ?? this.#libc.func(prototype);
    this.#functions.set(prototype, call);
    return call(...args);
  }
}

function timespec(ms: number): [seconds: number, nanoseconds: number] {
  return [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)];
}
