#include "services/snapshot-store/snapshots/reader.h"

#include "common/message/message.h"
#include "services/snapshot-store/chunks/fetch.h"
#include "services/snapshot-store/snapshots/tree.h"

#define MAX_EXTENT PD_MIB
enum { WINDOW_PAGES = 512 };

/* The pages that are read together. */
struct window {
    const struct snapshot *snapshot;
    extent_sink *sink;
    void *user;
    size_t count;
    Paddock__Internal__V1__Part parts[WINDOW_PAGES];
    uint64_t pages[WINDOW_PAGES];
    struct name names[WINDOW_PAGES];
};

static bool continues(const Extent *extent, const struct window *window, size_t i)
{
    const Range *range = extent->range;
    return range->part == window->parts[i] &&
           range->offset + range->length == window->pages[i] * PAGE_BYTES &&
           (extent->data.len == 0) == name_is_zero(&window->names[i]) &&
           extent->data.len < MAX_EXTENT;
}

static int deliver(const struct window *window, uint8_t *data, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Extent *extents[WINDOW_PAGES];
    size_t count = 0;
    for (size_t i = 0; i < window->count; i++) {
        uint64_t offset = window->pages[i] * PAGE_BYTES;
        if (count == 0 || !continues(extents[count - 1], window, i)) {
            Extent *fresh = pd_message_new(&arena, &paddock__internal__v1__extent__descriptor);
            fresh->range = pd_message_new(&arena, &paddock__internal__v1__range__descriptor);
            fresh->range->part = window->parts[i];
            fresh->range->offset = offset;
            fresh->data.data = data + i * PAGE_BYTES;
            extents[count++] = fresh;
        }
        Extent *extent = extents[count - 1];
        extent->range->length +=
            PD_MIN(window->snapshot->root.sizes[window->parts[i]] - offset, PAGE_BYTES);
        if (!name_is_zero(&window->names[i]))
            extent->data.len = extent->range->length;
    }
    return window->sink(window->user, extents, count, err);
}

static int fetch_pages(struct window *window, uint8_t *data, pd_error *err)
{
    const struct scope *scope = &window->snapshot->scope;
    if (tree_resolve(scope, window->pages, window->names, window->count, err) < 0)
        return -1;
    struct wanted wanted[WINDOW_PAGES];
    size_t count = 0;
    for (size_t i = 0; i < window->count; i++)
        if (!name_is_zero(&window->names[i]))
            wanted[count++] = (struct wanted){window->names[i], data + i * PAGE_BYTES, PAGE_BYTES};
    return fetch_chunks(scope, wanted, count, err);
}

static int flush(struct window *window, pd_error *err)
{
    const struct snapshot *snapshot = window->snapshot;
    pd_autofree uint8_t *data = pd_resize(NULL, window->count, PAGE_BYTES);
    if (fetch_pages(window, data, err) < 0)
        return snapshot_explain(snapshot->scope.store, snapshot->key, err);
    if (deliver(window, data, err) < 0)
        return -1;
    window->count = 0;
    return 0;
}

static int read_ranges(const struct snapshot *snapshot, Range *const *ranges, size_t count,
                       extent_sink *sink, void *user, pd_error *err)
{
    struct window window = {snapshot, sink, user};
    for (size_t i = 0; i < count; i++) {
        const Range *range = ranges[i];
        uint64_t end = pages_in(range->offset + range->length);
        for (uint64_t page = range->offset / PAGE_BYTES; page < end; page++) {
            window.parts[window.count] = range->part;
            window.pages[window.count] = page;
            window.names[window.count] = snapshot->root.trees[range->part];
            if (++window.count == WINDOW_PAGES && flush(&window, err) < 0)
                return -1;
        }
    }
    return window.count > 0 ? flush(&window, err) : 0;
}

int snapshot_read(const struct snapshot *snapshot, Range *const *ranges, size_t count,
                  extent_sink *sink, void *user, pd_error *err)
{
    if (count > MAX_RANGES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%zu ranges are over the limit of %d", count,
                       MAX_RANGES);
    for (size_t i = 0; i < count; i++)
        if (range_check(&snapshot->root, ranges[i], err) < 0)
            return -1;
    return read_ranges(snapshot, ranges, count, sink, user, err);
}

static int gather(void *user, Extent **extents, size_t count, pd_error *err)
{
    (void)err;
    for (size_t i = 0; i < count; i++) {
        pd_autofree void *zeros = extents[i]->data.len ? NULL : pd_alloc(extents[i]->range->length);
        pd_buffer_append(user, zeros ? zeros : extents[i]->data.data, extents[i]->range->length);
    }
    return 0;
}

SnapshotDescription *snapshot_describe(const struct snapshot *snapshot, pd_arena *arena,
                                       pd_error *err)
{
    Range whole = PADDOCK__INTERNAL__V1__RANGE__INIT;
    whole.length = snapshot->root.sizes[DESCRIPTION_PART];
    pd_autobuffer pd_buffer bytes = {0};
    SnapshotDescription *description;
    if (read_ranges(snapshot, &(Range *){&whole}, 1, gather, &bytes, err) < 0 ||
        pd_message_decode(&paddock__internal__v1__snapshot_description__descriptor, bytes.data,
                          bytes.length, arena, &description, err) < 0)
        return NULL;
    return description;
}
