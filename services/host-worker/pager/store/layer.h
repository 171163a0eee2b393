/* A layer holds some 4 KiB blocks of a file, and leaves the rest to its parent, or to zeros.
 *
 * It is one sparse file: a header, a map with a bit per block, then each block at its own offset.
 * Data is written before its bit, so a process that dies leaves each block old or new. Only a layer
 * that is nobody's parent may change what it reads as.
 *
 * A remote layer has no parent. The blocks that it lacks are not zeros, but still to be fetched.
 *
 * The caller keeps a write apart from other uses of the same blocks, and keeps ranges within the
 * size. Everything else may run at once. */
#pragma once

#include <stdatomic.h>

#include "common/base/lock.h"
#include "common/base/random.h"
#include "services/host-worker/pager/store/disk.h"

#define LAYER_BLOCK ((uint64_t)4096)
#define LAYER_MAX_SIZE ((uint64_t)4 << 40)
enum { LAYER_NAME_SIZE = 24, LAYER_MAX_DEPTH = 1024 };

/* What tells one imported file, in one state, from every other. Zeros if not imported. */
typedef struct layer_origin {
    uint64_t device;
    uint64_t inode;
    uint64_t modified_ns;
    uint64_t changed_ns;
} layer_origin;

typedef struct layer_header {
    format_stamp stamp;
    uint64_t size;
    char parent[LAYER_NAME_SIZE]; /* or empty */
    layer_origin origin;
    uint64_t remote; /* 1 or 0 */
} layer_header;

typedef struct layer {
    char name[LAYER_NAME_SIZE];
    layer_header header;
    int folder; /* borrowed */
    int fd;
    uint8_t *map;
    pd_monitor map_lock;          /* among writers: a bit, once set, stays set */
    atomic_uint_fast64_t changes; /* counts from 1 */
    atomic_uint_fast64_t synced;  /* the value of `changes` that is known to be durable */

    /* Kept by the layer_set. */
    struct layer *parent;
    unsigned references;
    bool writable; /* it is the top of a writable file; kept by that volume */
} layer;

static inline uint64_t layer_round_down(uint64_t offset)
{
    return offset - offset % LAYER_BLOCK;
}

static inline uint64_t layer_round_up(uint64_t offset)
{
    return layer_round_down(offset + LAYER_BLOCK - 1);
}

/* The bits of eight blocks. A merge or a fetch may be setting more of them. */
static inline uint8_t layer_map_byte(const layer *self, size_t index)
{
    return __atomic_load_n(&self->map[index], __ATOMIC_ACQUIRE);
}

/* An empty layer in a new file, with the size, parent and kind that `header` gives. */
layer *layer_create(int folder, const char *name, layer_header header, pd_error *err);
/* A file that is missing or was never finished gives PD_DATA_LOSS. */
layer *layer_open(int folder, const char *name, pd_error *err);
/* Both free the layer. Closing leaves its file. */
void layer_close(layer *self);
void layer_delete(layer *self);

uint64_t layer_map_size(const layer *self);
bool layer_is_import(const layer *self);
bool layer_holds(const layer *self, uint64_t offset);
/* The nearest layer that has the block at `offset`, or is to fetch it. NULL if it is zeros. */
const layer *layer_holder(const layer *self, uint64_t offset);

/* Sees through to the parents. A block that is still to be fetched gives PD_UNAVAILABLE, as it does
 * when a part of it is changed. */
int layer_read(const layer *self, void *out, size_t length, uint64_t offset, pd_error *err);
int layer_write(layer *self, const void *data, size_t length, uint64_t offset, pd_error *err);
/* Makes the range read as zeros, and frees the whole blocks in it. */
int layer_zero(layer *self, uint64_t length, uint64_t offset, pd_error *err);

/* Replaces blocks with `data`, or with a hole if it is NULL. Only the layer's last may be short. */
int layer_put_blocks(layer *self, const void *data, uint64_t length, uint64_t offset,
                     pd_error *err);

/* Starts to put a range on the disk. It may wait for room in the device's queue. */
void layer_write_behind(const layer *self, uint64_t length, uint64_t offset);

bool layer_is_synced(const layer *self);
/* Makes this one layer durable. */
int layer_sync(layer *self, pd_error *err);

/* Fills a new layer from a plain file of its size, durably. The origin is stored only after the
 * data, so a layer that has one is whole. */
int layer_fill(layer *self, int source, const layer_origin *origin, pd_error *err);
