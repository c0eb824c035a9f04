// slow-flush MICROSECONDS PROGRAM [ARGUMENT...] runs a program, under the same pid, as if its disk flushed slowly.
// It delays fsync, fdatasync, and a pwrite or pwritev to a descriptor opened with O_DSYNC or O_SYNC.
//
// A preloaded library would miss Go's calls. strace cannot pick out O_DSYNC, and even with --seccomp-bpf it stops a
// thread at every call until that thread's first flush.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// So many flushes can wait at once.
#define THREADS 4
#define NOTIFY_OF(call) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static int listener, delay_us;

static int is_flush(const struct seccomp_notif *call) {
  if (call->data.nr == SYS_fsync || call->data.nr == SYS_fdatasync) return 1;
  char path[64];
  snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", call->pid, (int)call->data.args[0]);
  FILE *info = fopen(path, "r");
  if (!info) return 0;
  unsigned flags;
  int is_read = fscanf(info, "pos: %*s flags: %o", &flags) == 1;
  fclose(info);
  return is_read && (flags & O_DSYNC);
}

static void *delay_flushes(void *unused) {
  for (;;) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    if (is_flush(&call)) usleep(delay_us);
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
  return unused;
}

int main(int argc, char **argv) {
  if (argc < 3) errx(2, "usage: slow-flush MICROSECONDS PROGRAM [ARGUMENT...]");
  delay_us = atoi(argv[1]);
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      NOTIFY_OF(SYS_fsync),
      NOTIFY_OF(SYS_fdatasync),
      NOTIFY_OF(SYS_pwrite64),
      NOTIFY_OF(SYS_pwritev),
      NOTIFY_OF(SYS_pwritev2),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
  if (listener < 0) err(1, "seccomp");

  pid_t program = getpid(), child = fork();
  if (child < 0) err(1, "fork");
  if (child > 0) {
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != program) return 0;
  // Or each sleep would be 50 microseconds longer.
  prctl(PR_SET_TIMERSLACK, 1);
  pthread_t thread;
  for (int count = 1; count < THREADS; count++) pthread_create(&thread, NULL, delay_flushes, NULL);
  delay_flushes(NULL);
}
