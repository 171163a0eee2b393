/* Between a guest kernel's FUSE requests and the store's operations. It keeps no state: a node is
 * the store's inode, and open files are the agent's. A request's bytes are hostile. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/filesystem.pb-c.h"
#include "paddock/internal/v1/mounts.pb-c.h"

typedef Paddock__Internal__V1__RelayVolumesResponse__Request guest_request;
typedef Paddock__Internal__V1__RelayVolumesRequest__Answer guest_answer;
typedef Paddock__Internal__V1__FsBatch fs_batch;
typedef Paddock__Internal__V1__FsAnswer fs_answer;

typedef struct translation {
    fs_batch *batch;
    bool changes;    /* it is not for a read-only mount */
    uint32_t opcode; /* 0 for what the agent asks by itself */
    uint64_t node;
    uint64_t offset; /* of a listing */
    uint32_t room;   /* for the data of a reply */
    bool exclusive;  /* of a create */
    bool keep;
} translation;

/* Returns 0, or the errno to answer with. The result is in `arena`, and points into `request`. */
int translate_request(const guest_request *request, pd_arena *arena, translation *out);

/* Fills all of `out` but its sequence. That is in `arena`, and points into `answer`. */
void translate_answer(const translation *asked, const fs_answer *answer, pd_arena *arena,
                      guest_answer *out);
