/* This host's way to the snapshot store, with the grants that it needs from the scheduler. Calls
 * block, and are not for the loop's thread. */
#pragma once

#include "common/rpc/client.h"
#include "common/stream/blocking.h"
#include "paddock/internal/v1/store.pb-c.h"
#include "services/host-worker/launch/layout.h"

typedef struct store store;
typedef Paddock__Internal__V1__SnapshotDescription snapshot_description;

#define STORE_MAX_RANGES 16384

typedef struct store_ref {
    const char *id;
    bool is_base;
} store_ref;

store *store_connect(pd_loop *loop, pd_rpc *rpc, const pd_tls_files *tls, const char *store_address,
                     const char *scheduler_address, pd_error *err);
void store_free(store *self);
PD_DEFINE_CLEANUP(store, store_free)

/* From any thread: fails every transfer, now and later. */
void store_interrupt(store *self);
uint64_t store_fetched_bytes(const store *self);
/* Whether a read has lately failed for want of the store, or of what that needs. */
bool store_is_away(const store *self);

/* On the loop, as the `call` of volume_peers. */
pd_stream *store_open_for_volumes(void *self, const pd_method *method);

int store_describe(store *self, store_ref snapshot, pd_arena *arena, snapshot_description **found,
                   pd_error *err);

typedef int store_sink(void *user, const Paddock__Internal__V1__ReadSnapshotResponse *batch,
                       pd_error *err);
int store_read(store *self, const char *snapshot_id, Paddock__Internal__V1__Range **ranges,
               size_t count, store_sink *sink, void *user, pd_error *err);

/* A WriteSnapshot call that has had its first message. `parent.id` may be NULL. */
pd_blocking *store_begin_write(store *self, store_ref snapshot, store_ref parent,
                               const snapshot_description *description, pd_error *err);

/* Between the host's parts and the store's. An unknown one gives PART_COUNT. */
Paddock__Internal__V1__Part store_part_of(file_part part);
file_part store_part_to_file(Paddock__Internal__V1__Part part);

/* 0 if the snapshot has no such part. */
uint64_t store_part_size(const snapshot_description *description, file_part part);
Paddock__Internal__V1__Range *store_range_new(pd_arena *arena, file_part part, uint64_t offset,
                                              uint64_t length);
