#include "services/snapshot-store/chunks/fetch.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/chunks/crew.h"
#include "services/snapshot-store/chunks/node_cache.h"
#include "services/snapshot-store/format/block.h"

/* Blocks this close are read with one get, of at most this size. */
#define MAX_GAP (64 * PD_KIB)
#define MAX_GET PD_MIB
#define MAX_BLOCK (2 * (size_t)BLOCK_CAPACITY)
/* A collection can move a chunk between its lookup and its read, but hardly again and again. */
enum { ATTEMPTS = 4 };

struct item {
    struct wanted *wanted;
    struct location at;
};

/* One get: neighbouring items of one pack. */
struct get {
    const struct scope *scope;
    struct item *items;
    size_t count;
    bool last_attempt;
};

static int fail_damaged(const struct get *get, const struct item *item, const char *problem,
                        pd_error *err)
{
    if (get->last_attempt)
        index_suspect_pack(get->scope->store->db, item->at.pack, NULL);
    return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED,
                          "the chunk %s in the pack %s is damaged: %s",
                          name_to_text(&item->wanted->name).text, item->at.pack, problem);
}

/* A block of nodes is cached whole, since the rest are the neighbours of the one that is wanted. */
static void take_chunks(const struct scope *scope, const pd_buffer *plain, struct item *items,
                        size_t count)
{
    struct chunk chunk;
    for (struct span rest = {plain->data, plain->length}; block_next(&rest, &chunk);) {
        if (chunk.contents.length == sizeof(struct node) && !scope->uncached)
            node_cache_put(scope->store->nodes, &chunk.name, chunk.contents.data);
        for (size_t i = 0; i < count; i++) {
            struct wanted *wanted = items[i].wanted;
            if (!name_equal(&wanted->name, &chunk.name))
                continue;
            wanted->size = chunk.contents.length;
            if (wanted->room > 0)
                memcpy(wanted->out, chunk.contents.data, PD_MIN(wanted->size, wanted->room));
        }
    }
}

static int open_blocks(const struct get *get, const uint8_t *bytes, pd_error *err)
{
    const struct scope *scope = get->scope;
    pd_cleanup(codec_done) struct codec codec = {0};
    pd_autobuffer pd_buffer plain = {0};
    for (size_t first = 0, end = 0; first < get->count; first = end) {
        struct item *item = &get->items[first];
        while (end < get->count && get->items[end].at.offset == item->at.offset)
            end++;
        struct span sealed = {bytes + (item->at.offset - get->items[0].at.offset), item->at.length};
        const struct keys *keys =
            name_is_shared(&item->wanted->name) ? &scope->shared : &scope->own;
        if (block_open(&codec, keys, sealed, &plain, err) < 0)
            return err->code == PD_DATA_LOSS ? fail_damaged(get, item, err->message, err) : -1;
        take_chunks(scope, &plain, item, end - first);
        for (size_t i = first; i < end; i++)
            if (get->items[i].wanted->size == 0)
                return fail_damaged(get, &get->items[i], "it is not where the index says", err);
    }
    return 0;
}

static uint64_t end_of(const struct item *item)
{
    return (uint64_t)item->at.offset + item->at.length;
}

static int run_get(void *user, pd_error *err)
{
    const struct get *get = user;
    const struct item *first = &get->items[0];
    uint64_t end = 0;
    for (size_t i = 0; i < get->count; i++) {
        if (get->items[i].at.length == 0 || get->items[i].at.length > MAX_BLOCK)
            return fail_damaged(get, &get->items[i], "its place in the index is impossible", err);
        end = PD_MAX(end, end_of(&get->items[i]));
    }
    size_t length = end - first->at.offset;
    pd_autofree uint8_t *bytes = pd_resize(NULL, length, 1);
    if (pd_blob_get(get->scope->store->blobs, first->at.pack, first->at.offset, length, bytes,
                    err) == 0)
        return open_blocks(get, bytes, err);
    if (err->code == PD_NOT_FOUND)
        return fail_damaged(get, first, "the pack is missing", err);
    if (err->code == PD_OUT_OF_RANGE)
        return fail_damaged(get, &get->items[get->count - 1], "the pack is cut short", err);
    return -1;
}

static int compare_items(const void *a, const void *b)
{
    const struct location *x = &((const struct item *)a)->at;
    const struct location *y = &((const struct item *)b)->at;
    int order = strcmp(x->pack, y->pack);
    return order ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

static size_t count_neighbours(const struct item *items, size_t count)
{
    size_t taken = 1;
    while (taken < count && strcmp(items[taken].at.pack, items[0].at.pack) == 0 &&
           items[taken].at.offset <= end_of(&items[taken - 1]) + MAX_GAP &&
           end_of(&items[taken]) - items[0].at.offset <= MAX_GET)
        taken++;
    return taken;
}

/* Of those that are still unread, sorted by where they are. */
static struct item *locate(pd_db *db, struct wanted *wanted, size_t *count, pd_arena *arena,
                           pd_error *err)
{
    struct item *items = pd_arena_array(arena, *count, sizeof *items);
    struct name *names = pd_arena_array(arena, *count, sizeof *names);
    size_t unread = 0;
    for (size_t i = 0; i < *count; i++) {
        if (wanted[i].size == 0) {
            items[unread].wanted = &wanted[i];
            names[unread++] = wanted[i].name;
        }
    }
    const struct location *locations = index_locate(db, names, unread, arena, err);
    if (!locations)
        return NULL;
    for (size_t i = 0; i < unread; i++) {
        items[i].at = locations[i];
        if (!locations[i].pack) {
            pd_error_set(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED,
                         "the chunk %s is missing: no pack has it", name_to_text(&names[i]).text);
            return NULL;
        }
    }
    qsort(items, unread, sizeof *items, compare_items);
    *count = unread;
    return items;
}

static int attempt(const struct scope *scope, struct wanted *wanted, size_t count, bool is_last,
                   pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct item *items = locate(scope->store->db, wanted, &count, &arena, err);
    if (!items)
        return -1;
    pd_cleanup(crew_done) struct crew crew;
    crew_init(&crew, scope->store->getters);
    while (count > 0) {
        struct get *get = pd_arena_new(&arena, struct get);
        *get = (struct get){scope, items, count_neighbours(items, count), is_last};
        items += get->count;
        count -= get->count;
        if (count > 0)
            crew_submit(&crew, run_get, get);
        else if (run_get(get, err) < 0)
            return -1;
    }
    return crew_wait(&crew, 0, err);
}

int fetch_chunks(const struct scope *scope, struct wanted *wanted, size_t count, pd_error *err)
{
    for (int number = 1; attempt(scope, wanted, count, number == ATTEMPTS, err) < 0; number++)
        if (err->code != PD_DATA_LOSS || number == ATTEMPTS)
            return -1;
    return 0;
}

int fetch_nodes(const struct scope *scope, const struct name *names, struct node *nodes,
                size_t count, pd_error *err)
{
    pd_autofree struct wanted *wanted = pd_alloc_array(count, sizeof *wanted);
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        if (name_is_zero(&names[i]))
            nodes[i] = (struct node){0};
        else if (scope->uncached || !node_cache_get(scope->store->nodes, &names[i], &nodes[i]))
            wanted[missing++] = (struct wanted){names[i], &nodes[i], sizeof nodes[i]};
    }
    return missing > 0 ? fetch_chunks(scope, wanted, missing, err) : 0;
}
