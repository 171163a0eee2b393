/* One file of the mount: a stored record that names the top of a chain of layers.
 * Safe from any thread. */
#pragma once

#include <pthread.h>

#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/pager/store/layer_set.h"

/* A node id in hexadecimal. It names the record's file. */
typedef struct node_name {
    char text[17];
} node_name;

node_name node_name_of(uint64_t node);

/* It is rewritten in place, in one write within one sector: that is all or nothing, and needs no
 * free space. */
typedef struct volume_record {
    format_stamp stamp;
    uint64_t node;     /* the kernel's name for the file; never used twice */
    uint64_t token;    /* of the request that made it */
    pager_entry entry; /* the id is empty once it is removed */
    char top[LAYER_NAME_SIZE];
    char fetch_id[PAGER_ID_SIZE]; /* the image to ask for blocks that are still to be fetched */
} volume_record;

/* Where records and layers are kept. */
typedef struct volume_home {
    int records;
    layer_set *layers;
} volume_home;

typedef struct volume {
    const volume_home *home;
    pthread_rwlock_t lock;
    volume_record record; /* `node`, `token`, `size`, `sealed` and `fetch_id` never change */
    layer *top;
    atomic_uint_fast64_t changes; /* of the record; as in a layer */
    atomic_uint_fast64_t synced;
    atomic_uint_fast64_t written_bytes;
    pager_extent run; /* the latest unbroken writes that are not yet on their way */
    atomic_flag writing_behind;
    unsigned references; /* kept by the store */
} volume;

/* A new volume of `top`'s size, with the token, entry and fetch id of `record`. It takes the
 * reference to `top`, even if it fails. */
volume *volume_create(const volume_home *home, volume_record record, layer *top, pd_error *err);
/* For start-up. A volume that was never finished, or has lost a layer, gives PD_DATA_LOSS. */
volume *volume_load(const volume_home *home, const char *name, pd_error *err);
/* Both free the volume. Closing leaves its record and its layers. */
void volume_close(volume *self);
void volume_delete(volume *self);

pager_entry volume_describe(volume *self);
int volume_set_owner(volume *self, uid_t owner, pd_error *err);
int volume_forget_id(volume *self, pd_error *err);

/* A reference to a layer that reads as a writable volume does now, and always will. */
layer *volume_freeze(volume *self, pd_error *err);

/* A range that passes the end gives PD_OUT_OF_RANGE, and changing an image PD_PERMISSION_DENIED. */
int volume_read(volume *self, void *out, size_t length, uint64_t offset, pd_error *err);
int volume_write(volume *self, const void *data, size_t length, uint64_t offset, pd_error *err);
int volume_zero(volume *self, uint64_t length, uint64_t offset, pd_error *err);

/* For after a write. Starts to put a long sequence of them on the disk, so that a sync finds most
 * of it done. Scattered writes are left to the kernel, since they are often repeated. */
void volume_write_behind(volume *self, uint64_t length, uint64_t offset);

/* Makes all that has been written durable. Reads and writes go on meanwhile. */
int volume_sync(volume *self, pd_error *err);

/* As the functions of remote.h. `since` may be NULL. */
int volume_changes(volume *self, const volume *since, pd_buffer *extents, pd_error *err);
void volume_list_missing(volume *self, pd_buffer *extents);
int volume_supply(volume *self, const pager_piece *piece, pd_error *err);
pager_usage volume_usage(volume *self);

/* From the first to the last block in [start, end) that is still to be fetched, or of length 0. */
pager_extent volume_missing_span(volume *self, uint64_t start, uint64_t end);

/* Keeps everyone else from the volume's chain of layers in between. */
void volume_halt(volume *self);
void volume_proceed(volume *self);
