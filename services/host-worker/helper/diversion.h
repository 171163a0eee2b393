/* Diverts all TCP and UDP in a VM's network namespace, whatever its destination, to the sockets
 * that the egress-gateway holds. Without them, it is refused at once. */
#pragma once

#include "common/base/error.h"
#include "services/host-worker/launch/protocol.h"

/* Adds the rules to the caller's namespace. `tap` is that device's index. */
int diversion_make(int tap, pd_error *err);

/* Opens one of the egress handles in the namespace of the process `pidfd`. Fails with PD_ABORTED
 * while an earlier socket still has its port. */
int diversion_open(int pidfd, helper_handle handle, int *fd, pd_error *err);
