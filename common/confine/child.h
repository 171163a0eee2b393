/* Steps that the children of a root process take between fork and exec, and the watching of them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

/* As fork, into new `namespaces` (CLONE_NEW*). `pidfd` may be NULL. */
pid_t pd_child_fork(uint64_t namespaces, int *pidfd, pd_error *err);

/* Writes the message to stderr and exits. */
_Noreturn void pd_child_die(const pd_error *err);

/* Starts a session, with default signals and a tight umask. */
void pd_child_detach(void);

/* Moves `fds[i]` to descriptor i, where it stays open across exec, and closes every other. */
int pd_child_arrange_fds(const int *fds, size_t count, pd_error *err);

/* Gives up root, every capability, and any way of getting them back. */
int pd_child_drop_privileges(uid_t uid, gid_t gid, pd_error *err);

/* Waits up to `wait_ms`, or for ever if that is -1. A `pidfd` of -1 has ended. */
bool pd_child_has_ended(int pidfd, int wait_ms);
