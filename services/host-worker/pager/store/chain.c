#include "services/host-worker/pager/store/chain.h"

#include <sys/stat.h>

#include "services/host-worker/pager/client/extents.h"

bool chain_has(const layer *top, const layer *wanted)
{
    while (top && top != wanted)
        top = top->parent;
    return top != NULL;
}

unsigned chain_depth(const layer *top)
{
    unsigned depth = 0;
    for (; top; top = top->parent)
        depth++;
    return depth;
}

uint64_t chain_held_bytes(const layer *top)
{
    uint64_t bytes = 0;
    struct stat status;
    for (; top; top = top->parent)
        if (!layer_is_import(top) && fstat(top->fd, &status) == 0)
            bytes += status.st_blocks * 512;
    return bytes;
}

void chain_changes(const layer *top, const layer *since, pd_buffer *extents)
{
    uint64_t remote_size = 0;
    pd_autofree uint8_t *changed = pd_alloc(layer_map_size(top));
    for (const layer *each = top; each != since; each = each->parent) {
        for (size_t i = 0, count = layer_map_size(each); i < count; i++)
            changed[i] |= layer_map_byte(each, i);
        if (each->header.remote)
            remote_size = each->header.size;
    }
    for (uint64_t block = 0; block * LAYER_BLOCK < top->header.size; block++)
        if (changed[block / 8] >> block % 8 & 1 || block * LAYER_BLOCK < remote_size)
            extents_add(extents, block * LAYER_BLOCK,
                        PD_MIN(LAYER_BLOCK, top->header.size - block * LAYER_BLOCK));
}

static layer *root_of(const layer *top)
{
    while (top->parent)
        top = top->parent;
    return (layer *)top;
}

/* The root is asked first, as it mostly settles the matter. */
static bool is_missing(const layer *top, const layer *root, uint64_t offset)
{
    return !layer_holds(root, offset) && layer_holder(top, offset) == root;
}

pager_extent chain_first_missing(const layer *top, uint64_t start, uint64_t end)
{
    const layer *root = root_of(top);
    if (!root->header.remote || start >= end)
        return (pager_extent){0};
    end = PD_MIN(end, root->header.size);
    uint64_t first = layer_round_down(start);
    while (first < end && !is_missing(top, root, first))
        first += LAYER_BLOCK;
    if (first >= end)
        return (pager_extent){0};
    uint64_t stop = first + LAYER_BLOCK;
    while (stop < end && is_missing(top, root, stop))
        stop += LAYER_BLOCK;
    return (pager_extent){first, PD_MIN(stop, root->header.size) - first};
}

pager_extent chain_missing_span(const layer *top, uint64_t start, uint64_t end)
{
    pager_extent span = chain_first_missing(top, start, end);
    for (pager_extent run = span; run.length;) {
        span.length = run.offset + run.length - span.offset;
        run = chain_first_missing(top, layer_round_up(run.offset + run.length), end);
    }
    return span;
}

/* A block that an upper layer holds is `top`'s own, and says nothing of the root's. */
int chain_supply(layer *top, const pager_piece *piece, pd_error *err)
{
    uint64_t start = piece->extent.offset;
    uint64_t end = start + piece->extent.length;
    for (pager_extent run = chain_first_missing(top, start, end); run.length;
         run = chain_first_missing(top, layer_round_up(run.offset + run.length), end)) {
        const char *data = piece->data ? (const char *)piece->data + (run.offset - start) : NULL;
        if (layer_put_blocks(root_of(top), data, run.length, run.offset, err) < 0)
            return pd_wrap(err, "cannot keep fetched blocks");
    }
    return 0;
}
