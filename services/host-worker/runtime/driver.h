/* What differs between VMMs, on the unprivileged side. helper/launcher.h is the other side.
 *
 * A driver keeps no state: each link connects to the VMM anew, so a VM that an earlier worker left
 * needs nothing special. The VMM may be hostile. Bound what is read from it, and do all waiting
 * through link.h, which gives up at the link's deadline or when the VMM ends. */
#pragma once

#include "services/host-worker/runtime/link.h"

typedef struct vm_driver {
    /* Both meet a VMM that the helper has only just started, and return once its vCPUs run.
     * `state_fd` holds what `save` gave, for reading. */
    int (*boot)(const vmm_link *link, pd_error *err);
    int (*restore)(const vmm_link *link, int state_fd, pd_error *err);

    /* For any VM, running or stopped, and any number of times. Leaves it stopped with no I/O in
     * flight and its disk flushed. `*state_fd` becomes a regular file with the state of the
     * devices, which the caller closes. */
    int (*save)(const vmm_link *link, int *state_fd, pd_error *err);
    /* Whether `save` also writes the pages changed since the last one into the VM's memory file.
     * If not, RAM must be a private mapping of a pager's file, and the runtime reads them there. */
    bool saves_memory;
    bool save_cuts_stream;

    /* Both can be repeated. `resume` also follows a `save`, even one that failed or whose caller
     * died. */
    int (*stop)(const vmm_link *link, pd_error *err);
    int (*resume)(const vmm_link *link, pd_error *err);

    /* May be NULL. It connects ahead of the `stop`, `save` and `resume` on this link, so that the
     * VM does not wait for that. Until the link is done, the VMM may answer no other. */
    int (*attend)(vmm_link *link, pd_error *err);

    /* As vm_connect. */
    int (*connect)(const vmm_link *link, int *fd, pd_error *err);
} vm_driver;

extern const vm_driver firecracker_driver;
extern const vm_driver qemu_driver;
