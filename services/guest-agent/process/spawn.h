#pragma once

#include <sys/ioctl.h>

#include "services/guest-agent/process/cgroup.h"
#include "services/guest-agent/process/plan.h"

/* Indexed by STDIN_FILENO, STDOUT_FILENO and STDERR_FILENO; -1 where there is none. */
struct stdio {
    int fds[3];
};

#define STDIO_NONE ((struct stdio){{-1, -1, -1}})
void stdio_close(struct stdio *stdio);

int terminal_size(const TerminalSize *size, struct winsize *out, pd_error *err);

/* Starts a process in `cgroup`, and blocks until it runs its program. `*pid` is set before the
 * process can end, so that whoever reaps it knows it. `ours` gets the agent's ends. */
int spawn(const Command *command, const struct plan *plan, struct cgroup *cgroup,
          _Atomic pid_t *pid, struct stdio *ours, pd_error *err);
