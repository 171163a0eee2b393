/* A driver's way to one VMM, for the length of one call. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"
#include "services/host-worker/launch/cpu.h"
#include "services/host-worker/launch/machine.h"

typedef struct vmm_link {
    const struct runtime *rt;
    const char *vm_id;
    int folder;          /* the VM's folder, in which its launcher put the sockets */
    int exit_fd;         /* readable once the VMM has ended */
    int64_t deadline_ms; /* by pd_monotonic_ms */
    vm_shape shape;
    disk_rate disk_rate;
    cpu_baseline cpu; /* for a boot */
    /* A connection that the driver's `attend` has made, and what closes it. */
    void *attended;
    void (*leave)(void *attended);
} vmm_link;

/* All of these fail with PD_UNAVAILABLE if the VMM has ended or hung up, and with
 * PD_DEADLINE_EXCEEDED at the deadline. */

/* Opens `path` below the VM's folder, following no link, since the VMM may have made it. */
int link_open(const vmm_link *link, const char *path, int flags, int *fd, pd_error *err);

/* Connects to the stream socket at `path` below the VM's folder. `*fd` does not block. If nothing
 * listens there yet, it fails with PD_NOT_FOUND. */
int link_connect(const vmm_link *link, const char *path, int *fd, pd_error *err);

/* Stops or continues the whole VMM process, by a signal from the helper. */
int link_suspend(const vmm_link *link, bool suspended, pd_error *err);

/* Waits a little, for a driver that must try something again. */
int link_pause(const vmm_link *link, int milliseconds, pd_error *err);

/* Sends all of `data`, and with it the descriptor `passed_fd` unless that is -1. */
int link_send(const vmm_link *link, int fd, const void *data, size_t length, int passed_fd,
              pd_error *err);

/* Appends at least one byte to `in`. Fails with PD_RESOURCE_EXHAUSTED rather than let `in` grow
 * past `limit`, so a limit of one more than its length reads a single byte. */
int link_receive(const vmm_link *link, int fd, pd_buffer *in, size_t limit, pd_error *err);
