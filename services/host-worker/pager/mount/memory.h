/* What a pager hands to the next one: memory that lasts as long as the mount. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/base/error.h"

enum {
    MOUNT_THREADS = 12,
    MOUNT_MAX_TRANSFER = 256 * 1024, /* the largest read or write */
    MOUNT_REQUEST_SIZE = MOUNT_MAX_TRANSFER + 4096,
    MOUNT_MAX_OPEN = 65536,
    MOUNT_MAX_WAITING = 8192,
};

/* One thread's buffers. The kernel reads a request straight into `request`, so there is no moment
 * at which a request has left the kernel and would die with the process. */
typedef struct mount_slot {
    alignas(4096) uint8_t request[MOUNT_REQUEST_SIZE];
    uint8_t reply[MOUNT_MAX_TRANSFER];
} mount_slot;

typedef struct open_file {
    _Atomic uint64_t handle; /* 0 if the entry is free; set last */
    uint64_t node;
    uint32_t uid;
} open_file;

typedef struct open_table {
    _Atomic uint32_t used; /* entries from here on are free */
    open_file files[MOUNT_MAX_OPEN];
} open_table;

/* Requests that wait for a fetch. It is sparse: only those that are there take memory. */
typedef struct waiting_table {
    atomic_bool used[MOUNT_MAX_WAITING]; /* set last */
    alignas(4096) uint8_t requests[MOUNT_MAX_WAITING][MOUNT_REQUEST_SIZE];
} waiting_table;

typedef struct mount_memory {
    uint32_t version;
    struct {
        mount_slot slots[MOUNT_THREADS];
        uint8_t late_reply[MOUNT_MAX_TRANSFER]; /* to a request that has waited */
    } pinned;
    open_table open;
    waiting_table waiting;
} mount_memory;

/* Maps a memfd that is empty, or that an earlier pager used. The mapping lasts for good. */
mount_memory *mount_memory_map(int memfd, pd_error *err);
