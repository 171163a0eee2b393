/* What a service gives up before it reads anything from outside. */
#pragma once

#include "common/base/error.h"

/* Becomes `user` if the process is root, which it may only stay if `user` is "root". Then it can
 * gain no privilege, run no program, and make none of the system calls that reach into other
 * processes or the kernel's administration. Its sockets are UNIX, IP or netlink ones. It leaves no
 * core dump, and other processes of its user cannot read its memory. Call it before any thread
 * starts. */
int pd_confine(const char *user, pd_error *err);
