/* A layer holds some 4 KiB blocks of a file, and leaves the rest to its parent, or to zeros.
 *
 * It is one sparse file: a header, a map with a bit per block, then each block at its own offset.
 * Data is written before its bit, so a process that dies leaves each block old or new. Only a layer
 * that is nobody's parent may be written.
 *
 * The caller keeps a write apart from other reads and writes of the same layer, and keeps ranges
 * within its size. Everything else may run at once. */
#pragma once

#include <stdatomic.h>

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
} layer_header;

typedef struct layer {
    char name[LAYER_NAME_SIZE];
    layer_header header;
    int folder; /* borrowed */
    int fd;
    uint8_t *map;
    atomic_uint_fast64_t changes; /* counts from 1 */
    atomic_uint_fast64_t synced;  /* the value of `changes` that is known to be durable */

    /* Kept by the layer_set. */
    struct layer *parent;
    unsigned depth;
    unsigned references;
} layer;

/* An empty layer in a new file. `parent_name` may be empty. */
layer *layer_create(int folder, const char *name, const char *parent_name, uint64_t size,
                    pd_error *err);
/* A file that is missing or was never finished gives PD_DATA_LOSS. */
layer *layer_open(int folder, const char *name, pd_error *err);
/* Both free the layer. Closing leaves its file. */
void layer_close(layer *self);
void layer_delete(layer *self);

/* Sees through to the parents. */
int layer_read(const layer *self, void *out, size_t length, uint64_t offset, pd_error *err);
int layer_write(layer *self, const void *data, size_t length, uint64_t offset, pd_error *err);
/* Makes the range read as zeros, and frees the whole blocks in it. */
int layer_zero(layer *self, uint64_t length, uint64_t offset, pd_error *err);

/* Makes the layer and its parents durable. */
int layer_sync(layer *self, pd_error *err);

/* Fills a new layer from a plain file of its size, durably. The origin is stored only after the
 * data, so a layer that has one is whole. */
int layer_fill(layer *self, int source, const layer_origin *origin, pd_error *err);
