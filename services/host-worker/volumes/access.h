/* One sandbox's way to one volume in the store: its grant, and the tries that a batch may take.
 * Everything here belongs to the loop's thread. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"
#include "services/host-worker/volumes/translate.h"

/* Opens a call of GrantVolume to the scheduler, or of RunVolumeBatch to the store. */
typedef struct volume_peers {
    pd_stream *(*call)(void *user, const pd_method *method);
    void *user;
} volume_peers;

typedef struct volume_owner {
    const char *sandbox_id;
    uint32_t generation;
} volume_owner;

typedef struct volume_access volume_access;

/* Borrows what its arguments point at. */
volume_access *volume_access_new(pd_loop *loop, const volume_peers *peers,
                                 const volume_owner *owner, const char *volume_id);
/* Batches that are under way end without their callbacks. */
void volume_access_free(volume_access *self);

/* Either `answer`, which lasts for the call, or NULL and an errno. */
typedef void batch_callback(void *user, const fs_answer *answer, int error);

/* Keeps trying for as long as the store or the scheduler is away. It borrows `batch` until `done`
 * runs, which is never from inside this call. */
void volume_access_run(volume_access *self, fs_batch *batch, batch_callback *done, void *user);

/* NULL, or why a batch has yet to get through. */
const pd_error *volume_access_trouble(const volume_access *self);
