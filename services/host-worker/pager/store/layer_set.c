#include "services/host-worker/pager/store/layer_set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/host-worker/pager/store/chain.h"

struct layer_set {
    int folder;
    pd_monitor import_lock; /* so that two imports of one file make one copy */
    pd_monitor lock;        /* of `layers` and their references; never held over I/O */
    pd_map layers;
};

layer_set *layer_set_new(int folder)
{
    layer_set *set = pd_new(layer_set);
    set->folder = folder;
    pd_monitor_init(&set->import_lock);
    pd_monitor_init(&set->lock);
    return set;
}

static void close_layer(void *each)
{
    layer_close(each);
}

void layer_set_free(layer_set *set)
{
    if (!set)
        return;
    pd_map_done(&set->layers, close_layer);
    pd_monitor_done(&set->import_lock);
    pd_monitor_done(&set->lock);
    pd_close(&set->folder);
    free(set);
}

layer *layer_set_retain(layer_set *set, layer *held)
{
    PD_LOCK(&set->lock);
    held->references++;
    return held;
}

static bool drop_reference(layer_set *set, layer *held)
{
    PD_LOCK(&set->lock);
    if (--held->references > 0)
        return false;
    pd_map_remove(&set->layers, held->name);
    return true;
}

void layer_set_release(layer_set *set, layer *held)
{
    while (held && drop_reference(set, held)) {
        layer *parent = held->parent;
        layer_delete(held);
        held = parent;
    }
}

/* Takes the reference to `parent`. */
static layer *enter(layer_set *set, layer *fresh, layer *parent)
{
    PD_LOCK(&set->lock);
    fresh->parent = parent;
    fresh->references = 1;
    pd_map_put(&set->layers, fresh->name, fresh);
    return fresh;
}

/* The parent is loaded last, so that a failure has no reference to give back. Giving one back now
 * could delete a layer whose other users are still to be loaded. */
static layer *load(layer_set *set, const char *name, unsigned above, pd_error *err)
{
    layer *known = pd_map_get(&set->layers, name);
    if (known)
        return layer_set_retain(set, known);
    if (above == LAYER_MAX_DEPTH || !pd_text_is_name(name, LAYER_NAME_SIZE - 1)) {
        pd_error_set(err, PD_DATA_LOSS, "", "the link to layer %s is damaged", name);
        return NULL;
    }
    layer *fresh = layer_open(set->folder, name, err);
    if (!fresh)
        return NULL;
    if (pd_text_empty(fresh->header.parent))
        return enter(set, fresh, NULL);
    layer *parent = load(set, fresh->header.parent, above + 1, err);
    if (!parent) {
        layer_close(fresh);
        return NULL;
    }
    return enter(set, fresh, parent);
}

layer *layer_set_load(layer_set *set, const char *name, pd_error *err)
{
    return load(set, name, 0, err);
}

int layer_set_sweep(layer_set *set, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **names = pd_directory_list(set->folder, ".", &arena, &count, err);
    if (!names)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (!pd_map_get(&set->layers, names[i]) && unlinkat(set->folder, names[i], 0) < 0)
            return pd_fail_errno(err, errno, "cannot remove the unused layer %s", names[i]);
    return 0;
}

static int check_new_layer(const layer *parent, uint64_t size, pd_error *err)
{
    if (size == 0 || size > LAYER_MAX_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a file has 1 to %" PRIu64 " bytes, not %" PRIu64,
                       LAYER_MAX_SIZE, size);
    if (parent && size < parent->header.size)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%" PRIu64 " bytes cannot hold the image's %" PRIu64, size,
                       parent->header.size);
    if (parent && chain_depth(parent) >= LAYER_MAX_DEPTH)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a file has at most %d layers", LAYER_MAX_DEPTH);
    return 0;
}

static layer *add(layer_set *set, layer *parent, layer_header header, pd_error *err)
{
    if (check_new_layer(parent, header.size, err) < 0)
        return NULL;
    char name[PD_ID_SIZE];
    pd_random_id(name);
    pd_text_copy(header.parent, sizeof header.parent, parent ? parent->name : "");
    layer *fresh = layer_create(set->folder, name, header, err);
    return fresh ? enter(set, fresh, parent ? layer_set_retain(set, parent) : NULL) : NULL;
}

layer *layer_set_add(layer_set *set, layer *parent, uint64_t size, pd_error *err)
{
    return add(set, parent, (layer_header){.size = size}, err);
}

layer *layer_set_add_remote(layer_set *set, uint64_t size, pd_error *err)
{
    return add(set, NULL, (layer_header){.size = size, .remote = true}, err);
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static layer *find_import(layer_set *set, const layer_origin *origin, uint64_t size)
{
    PD_LOCK(&set->lock);
    pd_autofree layer **all = (layer **)pd_map_values(&set->layers);
    for (layer **each = all; *each; each++) {
        const layer_header *header = &(*each)->header;
        if (header->size == size && memcmp(&header->origin, origin, sizeof *origin) == 0) {
            (*each)->references++;
            return *each;
        }
    }
    return NULL;
}

layer *layer_set_import(layer_set *set, int source, pd_error *err)
{
    struct stat status;
    if (fstat(source, &status) < 0 || !S_ISREG(status.st_mode)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "only a regular file can be imported");
        return NULL;
    }
    layer_origin origin = {status.st_dev, status.st_ino, nanoseconds(status.st_mtim),
                           nanoseconds(status.st_ctim)};
    PD_LOCK(&set->import_lock);
    layer *copy = find_import(set, &origin, status.st_size);
    if (copy)
        return copy;
    copy = layer_set_add(set, NULL, status.st_size, err);
    if (copy && layer_fill(copy, source, &origin, err) < 0)
        layer_set_release(set, pd_take(copy));
    return copy;
}

/* An import may be wanted again as it is, and a remote layer is not all here. */
static bool can_take_in_parent(const layer *child)
{
    const layer *parent = child->parent;
    return parent && parent->references == 1 && !child->writable && !parent->header.remote &&
           !layer_is_import(parent);
}

layer *layer_set_next_to_merge(layer_set *set, const char *after)
{
    PD_LOCK(&set->lock);
    pd_autofree layer **all = (layer **)pd_map_values(&set->layers);
    for (layer **each = all; *each; each++) {
        if (strcmp((*each)->name, after) > 0 && can_take_in_parent(*each)) {
            (*each)->references++;
            return *each;
        }
    }
    return NULL;
}

layer *layer_set_skip_parent(layer_set *set, layer *child)
{
    PD_LOCK(&set->lock);
    layer *skipped = child->parent;
    child->parent = skipped->parent;
    if (child->parent)
        child->parent->references++;
    return skipped;
}
