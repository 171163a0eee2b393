/* The last thing that the proxy does before it reads what a guest or the gateway sends. */
#pragma once

#include "common/base/error.h"

/* From here the process can use the descriptors that it has or is sent, and connect TCP and UDP
 * sockets. It cannot open a file, listen, start a thread or a process, or make memory executable,
 * and no process of its user can read its memory. */
int lockdown(pd_error *err);
