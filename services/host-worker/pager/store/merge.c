#include "services/host-worker/pager/store/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 * LAYER_BLOCK };

merge_way merge_choose(const layer *child)
{
    const layer *parent = child->parent;
    if (parent->header.size != child->header.size)
        return MERGE_UP;
    uint64_t up = 0, down = 0;
    for (size_t i = 0, count = layer_map_size(child); i < count; i++) {
        uint8_t own = layer_map_byte(child, i);
        up += __builtin_popcount(layer_map_byte(parent, i) & ~own);
        down += __builtin_popcount(own);
    }
    return down < up ? MERGE_DOWN : MERGE_UP;
}

static bool is_to_copy(const layer *child, merge_way way, uint64_t offset)
{
    if (way == MERGE_DOWN)
        return layer_holds(child, offset);
    return layer_holds(child->parent, offset) && !layer_holds(child, offset);
}

static bool is_zeros(const char *data, size_t length)
{
    return data[0] == 0 && memcmp(data, data + 1, length - 1) == 0;
}

static int copy_blocks(layer *child, merge_way way, layer *target, pd_error *err)
{
    pd_autofree char *piece = pd_alloc(PIECE_SIZE);
    for (uint64_t at = 0; at < child->header.size;) {
        size_t run = 0;
        while (run < PIECE_SIZE && is_to_copy(child, way, at + run))
            run += LAYER_BLOCK;
        if (run &&
            (layer_read(child, piece, run, at, err) < 0 ||
             layer_put_blocks(target, is_zeros(piece, run) ? NULL : piece, run, at, err) < 0))
            return -1;
        at += PD_MAX(run, LAYER_BLOCK);
    }
    return 0;
}

static int skip_parent(layer *child, pd_error *err)
{
    const char *name = child->parent->header.parent;
    if (disk_write(child->fd, name, LAYER_NAME_SIZE, offsetof(layer_header, parent), err) < 0)
        return -1;
    return fdatasync(child->fd) < 0 ? pd_fail_errno(err, errno, "cannot sync") : 0;
}

static int replace_file(const layer *child, pd_error *err)
{
    if (renameat(child->folder, child->parent->name, child->folder, child->name) < 0)
        return pd_fail_errno(err, errno, "cannot rename");
    /* Done is done: if the folder is not synced now, the child's next sync does it. */
    fsync(child->folder);
    return 0;
}

int merge_on_disk(layer *child, merge_way way, pd_error *err)
{
    layer *target = way == MERGE_UP ? child : child->parent;
    if (copy_blocks(child, way, target, err) < 0 || layer_sync(target, err) < 0 ||
        (way == MERGE_UP ? skip_parent(child, err) : replace_file(child, err)) < 0)
        return pd_wrap(err, "cannot merge layer %s into %s", child->parent->name, child->name);
    return 0;
}

void merge_in_memory(layer *child, merge_way way)
{
    layer *parent = child->parent;
    memcpy(child->header.parent, parent->header.parent, LAYER_NAME_SIZE);
    if (way == MERGE_UP)
        return;
    memcpy(child->map, parent->map, layer_map_size(child));
    /* The descriptor keeps its number, since a sync may be about to use it. */
    int replaced = fcntl(child->fd, F_DUPFD_CLOEXEC, 0);
    pd_assert(dup3(parent->fd, child->fd, O_CLOEXEC) >= 0);
    child->synced = 0;
    if (replaced >= 0)
        disk_discard(replaced);
}
