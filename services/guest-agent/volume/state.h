/* What this folder's files share. All of it belongs to the loop's thread. */
#pragma once

#include <linux/fuse.h>
#include <stdint.h>

#include "common/channel/mounts.h"
#include "common/loop/pool.h"
#include "services/guest-agent/volume/files.h"
#include "services/guest-agent/volume/kernel.h"
#include "services/guest-agent/volume/volumes.h"

typedef Paddock__Internal__V1__RelayVolumesRequest host_message;
typedef Paddock__Internal__V1__RelayVolumesResponse guest_message;

struct mount {
    pd_list link;
    struct volumes *all;
    uint32_t index; /* in the host's list */
    char *volume_id, *path;
    bool read_only;
    struct kernel_mount kernel;
    pd_watch *watch; /* once it is mounted */
    struct files files;
    bool retired; /* it is being unmounted, and refuses every request */
    bool stale;   /* its dirty pages are those of a past that others have gone on from */
};

/* A hold goes through these in order. */
enum flow {
    FLOW_OPEN,
    FLOW_SYNCING,  /* the kernel is writing out mapped pages */
    FLOW_DRAINING, /* other changes wait */
    FLOW_HELD,     /* all changes wait */
};

struct volumes {
    pd_loop *loop;
    pd_pool *thread;
    pd_list mounts;
    pd_stream *stream; /* NULL while no host serves them */
    pd_task advance;
    uint8_t *inbox; /* for one request from the kernel */

    char *sandbox_id;
    uint32_t generation;
    uint64_t call_number; /* tells a job whether the call that began it is still there */
    pd_error failure;     /* of this call's first mount that failed */

    enum flow flow;
    uint32_t hold_round;
    bool held_last;

    pd_list queue;  /* struct request, oldest first */
    pd_list parked; /* those that a hold keeps out of it */
    size_t request_count, request_bytes;
    struct request *slots[PD_MOUNTS_SLOTS];
    uint64_t sequence, salt;
    pd_timer *linger;
    bool lingering;
    pd_timer *kill_check;
};
