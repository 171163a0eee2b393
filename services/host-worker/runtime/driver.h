/* What differs between VMMs, on the unprivileged side. helper/launcher.h is the other side.
 *
 * A driver keeps no state: each call connects to the VMM anew, so a VM that an earlier worker left
 * needs nothing special. The VMM may be hostile. Bound what is read from it, and do all waiting
 * through link.h, which gives up at the link's deadline or when the VMM ends. */
#pragma once

#include "services/host-worker/runtime/link.h"

typedef struct vm_driver {
    /* Both meet a VMM that the helper has only just started, and return once its vCPUs run.
     * `state_fd` holds what `save` gave, for reading. */
    int (*boot)(const vmm_link *link, pd_error *err);
    int (*restore)(const vmm_link *link, int state_fd, pd_error *err);

    /* For a VM from `boot`. Stops it for good, flushes its disk, and leaves all of its RAM in its
     * memory file, which the runtime then seals. `*state_fd` becomes a regular file with
     * the state of the devices, which the caller closes. */
    int (*save)(const vmm_link *link, int *state_fd, pd_error *err);

    /* Both can be repeated. */
    int (*stop)(const vmm_link *link, pd_error *err);
    int (*resume)(const vmm_link *link, pd_error *err);

    /* As vm_connect. */
    int (*connect)(const vmm_link *link, int *fd, pd_error *err);
} vm_driver;

extern const vm_driver firecracker_driver;
extern const vm_driver qemu_driver;
