/* Steps that the helper's children take between fork and exec, and the watching of them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "common/base/error.h"

/* Writes the message to stderr and exits. */
_Noreturn void process_die(const pd_error *err);

/* Starts a session, with default signals and a tight umask. */
void process_detach(void);

/* Moves `fds[i]` to descriptor i, where it stays open across exec, and closes every other. */
int process_arrange_fds(const int *fds, size_t count, pd_error *err);

/* Gives up root, every capability, and any way of getting them back. */
int process_drop_privileges(uid_t uid, gid_t gid, pd_error *err);

/* Waits up to `wait_ms`, or for ever if that is -1. A `pidfd` of -1 has ended. */
bool process_has_ended(int pidfd, int wait_ms);
