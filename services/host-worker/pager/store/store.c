#include "services/host-worker/pager/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/host-worker/pager/store/chain.h"
#include "services/host-worker/pager/store/merge.h"

struct store {
    volume_home home;
    /* One change at a time. Its holder may read `by_id` without `lock`. */
    pd_monitor change_lock;
    /* Of the maps and the volumes' references. Every read takes it, so no I/O is done under it. */
    pd_monitor lock;
    pd_map by_id; /* holds a reference */
    pd_map by_node;
    bool may_merge;
};

static volume *find_in(store *self, const pd_map *map, const char *key)
{
    PD_LOCK(&self->lock);
    volume *found = pd_map_get(map, key);
    if (found)
        found->references++;
    return found;
}

volume *store_find(store *self, const char *id)
{
    return find_in(self, &self->by_id, id);
}

volume *store_find_node(store *self, uint64_t node)
{
    node_name name = node_name_of(node);
    return find_in(self, &self->by_node, name.text);
}

volume *store_require(store *self, const char *id, pd_error *err)
{
    volume *found = store_find(self, id);
    if (!found)
        pd_error_set(err, PD_NOT_FOUND, "", "the pager has no file '%s'", id);
    return found;
}

/* References to every volume, with NULL after them. */
static volume **retain_all(store *self)
{
    PD_LOCK(&self->lock);
    volume **all = (volume **)pd_map_values(&self->by_node);
    for (volume **each = all; *each; each++)
        (*each)->references++;
    return all;
}

void store_release_all(store *self, volume **all)
{
    for (volume **each = all; *each; each++)
        store_release(self, *each);
    free(all);
}

volume **store_find_fetching(store *self, const char *id)
{
    volume **all = retain_all(self);
    volume **kept = all;
    for (volume **each = all; *each; each++) {
        if (pd_text_equal((*each)->record.fetch_id, id))
            *kept++ = *each;
        else
            store_release(self, *each);
    }
    *kept = NULL;
    return all;
}

void store_retain(store *self, volume *held)
{
    PD_LOCK(&self->lock);
    held->references++;
}

static bool drop_reference(store *self, volume *held)
{
    PD_LOCK(&self->lock);
    if (--held->references > 0)
        return false;
    node_name name = node_name_of(held->record.node);
    pd_map_remove(&self->by_node, name.text);
    return true;
}

static void suggest_merge(store *self)
{
    PD_LOCK(&self->lock);
    self->may_merge = true;
    pd_monitor_notify(&self->lock);
}

void store_release(store *self, volume *held)
{
    if (!held || !drop_reference(self, held))
        return;
    volume_delete(held);
    suggest_merge(self);
}

/* The store holds one reference: for the id, or until the sweep if there is none. After a power
 * cut two records may have one id, and only the first keeps it. */
static void enter(store *self, volume *fresh)
{
    PD_LOCK(&self->lock);
    const char *id = fresh->record.entry.id;
    node_name name = node_name_of(fresh->record.node);
    fresh->references = 1;
    pd_map_put(&self->by_node, name.text, fresh);
    if (!pd_text_empty(id) && !pd_map_get(&self->by_id, id))
        pd_map_put(&self->by_id, id, fresh);
}

static void free_id(store *self, const char *id)
{
    PD_LOCK(&self->lock);
    pd_map_remove(&self->by_id, id);
}

static int load_record(store *self, const char *name, pd_error *err)
{
    pd_error cause;
    volume *loaded = volume_load(&self->home, name, &cause);
    if (loaded) {
        enter(self, loaded);
        return 0;
    }
    if (cause.code != PD_DATA_LOSS)
        return pd_fail_with(err, &cause);
    pd_log_warn("dropping an incomplete file: %s", cause.message);
    if (unlinkat(self->home.records, name, 0) < 0)
        return pd_fail_errno(err, errno, "cannot remove the record %s", name);
    return 0;
}

static int load_records(store *self, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **names = pd_directory_list(self->home.records, ".", &arena, &count, err);
    if (!names)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (load_record(self, names[i], err) < 0)
            return -1;
    return 0;
}

static int open_folder(int parent, const char *name, int *fd, pd_error *err)
{
    if (mkdirat(parent, name, 0700) == 0 ? fsync(parent) < 0 : errno != EEXIST)
        return pd_fail_errno(err, errno, "cannot make the pager's folder '%s'", name);
    *fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open the pager's folder '%s'", name) : 0;
}

store *store_open(int folder, pd_error *err)
{
    pd_auto(store) store *self = pd_new(store);
    self->home.records = -1;
    pd_monitor_init(&self->change_lock);
    pd_monitor_init(&self->lock);
    int layers;
    if (open_folder(folder, "files", &self->home.records, err) < 0 ||
        open_folder(folder, "layers", &layers, err) < 0)
        return NULL;
    self->home.layers = layer_set_new(layers);
    return load_records(self, err) < 0 ? NULL : pd_take(self);
}

int store_sweep(store *self, pd_error *err)
{
    pd_autofree volume **all = (volume **)pd_map_values(&self->by_node);
    for (volume **each = all; *each; each++)
        if (pd_map_get(&self->by_id, (*each)->record.entry.id) != *each)
            store_release(self, *each);
    return layer_set_sweep(self->home.layers, err);
}

static void close_volume(void *each)
{
    volume_close(each);
}

void store_free(store *self)
{
    if (!self)
        return;
    pd_map_done(&self->by_id, NULL);
    pd_map_done(&self->by_node, close_volume);
    layer_set_free(self->home.layers);
    pd_monitor_done(&self->change_lock);
    pd_monitor_done(&self->lock);
    pd_close(&self->home.records);
    free(self);
}

/* Sets `*granted` if this very request has made the file already. */
static int check_claim(const store *self, store_claim claim, bool *granted, pd_error *err)
{
    if (!pd_text_is_name(claim.id, PAGER_ID_SIZE - 1))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' cannot be a file's id", claim.id);
    const volume *holder = pd_map_get(&self->by_id, claim.id);
    if (holder && holder->record.token != claim.token)
        return pd_fail(err, PD_ALREADY_EXISTS, "the pager has a file '%s' already", claim.id);
    *granted = holder != NULL;
    return 0;
}

static volume *find_source(const store *self, const char *id, bool sealed, pd_error *err)
{
    volume *found = pd_map_get(&self->by_id, id);
    if (found && found->record.entry.sealed == sealed)
        return found;
    pd_error_set(err, found ? PD_FAILED_PRECONDITION : PD_NOT_FOUND, "", "the pager has no %s '%s'",
                 sealed ? "image" : "writable file", id);
    return NULL;
}

/* Takes the reference to `top`. `base_id` is for a writable file that is made from an image. */
static int add(store *self, store_claim claim, pager_entry entry, const char *base_id, layer *top,
               pd_error *err)
{
    volume_record record = {.token = claim.token, .entry = entry};
    pd_text_copy(record.entry.id, sizeof record.entry.id, claim.id);
    pd_text_copy(record.fetch_id, sizeof record.fetch_id, base_id ? base_id : claim.id);
    volume *fresh = volume_create(&self->home, record, top, err);
    if (!fresh)
        return -1;
    enter(self, fresh);
    return 0;
}

/* Syncs the file `id` for the sake of a new image, which is taken back if that fails. It is slow,
 * so it runs outside the change lock. */
static int sync_for(store *self, const char *image_id, const char *id, pd_error *err)
{
    volume *found = store_find(self, id);
    int result = found ? volume_sync(found, err) : 0;
    store_release(self, found);
    if (result < 0)
        store_remove(self, image_id, NULL);
    return result;
}

static int add_import(store *self, store_claim claim, layer *copy, pd_error *err)
{
    PD_LOCK(&self->change_lock);
    bool granted;
    if (check_claim(self, claim, &granted, err) < 0)
        return -1;
    if (granted)
        return 0;
    layer *top = layer_set_retain(self->home.layers, copy);
    return add(self, claim, (pager_entry){.sealed = true}, NULL, top, err);
}

int store_import(store *self, store_claim claim, int source, pd_error *err)
{
    layer *copy = layer_set_import(self->home.layers, source, err);
    if (!copy)
        return pd_wrap(err, "cannot import '%s'", claim.id);
    int result = add_import(self, claim, copy, err);
    layer_set_release(self->home.layers, copy);
    return result < 0 ? -1 : sync_for(self, claim.id, claim.id, err);
}

int store_create(store *self, store_claim claim, const char *base_id, uint64_t size, uid_t owner,
                 pd_error *err)
{
    PD_LOCK(&self->change_lock);
    bool granted;
    if (check_claim(self, claim, &granted, err) < 0)
        return -1;
    if (granted)
        return 0;
    const volume *base = base_id ? find_source(self, base_id, true, err) : NULL;
    if (base_id && !base)
        return -1;
    layer *top = layer_set_add(self->home.layers, base ? base->top : NULL, size, err);
    if (!top)
        return pd_wrap(err, "cannot create '%s'", claim.id);
    return add(self, claim, (pager_entry){.owner = owner}, base_id, top, err);
}

int store_attach(store *self, store_claim claim, uint64_t size, pd_error *err)
{
    PD_LOCK(&self->change_lock);
    bool granted;
    if (check_claim(self, claim, &granted, err) < 0)
        return -1;
    if (granted)
        return 0;
    layer *top = layer_set_add_remote(self->home.layers, size, err);
    if (!top)
        return pd_wrap(err, "cannot attach '%s'", claim.id);
    return add(self, claim, (pager_entry){.sealed = true}, NULL, top, err);
}

/* The source moves on before the image exists, so no stored image ever has a writable layer. */
static int add_seal(store *self, store_claim claim, const char *source_id, pd_error *err)
{
    PD_LOCK(&self->change_lock);
    bool granted;
    if (check_claim(self, claim, &granted, err) < 0)
        return -1;
    if (granted)
        return 0;
    volume *source = find_source(self, source_id, false, err);
    if (!source)
        return -1;
    layer *frozen = volume_freeze(source, err);
    if (!frozen)
        return pd_wrap(err, "cannot seal '%s'", source_id);
    suggest_merge(self);
    return add(self, claim, (pager_entry){.sealed = true}, NULL, frozen, err);
}

int store_seal(store *self, store_claim claim, const char *source_id, bool durable, pd_error *err)
{
    if (add_seal(self, claim, source_id, err) < 0)
        return -1;
    if (!durable)
        return 0;
    /* The source too: after a power cut, its old record would make the image's layer writable. */
    if (sync_for(self, claim.id, source_id, err) < 0)
        return -1;
    return sync_for(self, claim.id, claim.id, err);
}

int store_remove(store *self, const char *id, pd_error *err)
{
    PD_LOCK(&self->change_lock);
    volume *found = pd_map_get(&self->by_id, id);
    if (!found)
        return 0;
    if (volume_forget_id(found, err) < 0)
        return pd_wrap(err, "cannot remove '%s'", id);
    free_id(self, id);
    store_release(self, found);
    return 0;
}

void store_each(store *self, store_visitor *visit, void *context)
{
    PD_LOCK(&self->change_lock);
    pd_autofree volume **all = (volume **)pd_map_values(&self->by_id);
    for (volume **each = all; *each; each++) {
        pager_entry entry = volume_describe(*each);
        if (!visit(context, &entry, (*each)->record.node))
            return;
    }
}

void store_await_merge(store *self)
{
    PD_LOCK(&self->lock);
    while (!self->may_merge)
        pd_monitor_wait(&self->lock);
    self->may_merge = false;
}

static layer *next_to_merge(store *self, const char *after)
{
    PD_LOCK(&self->change_lock);
    return layer_set_next_to_merge(self->home.layers, after);
}

/* Halts only the volumes that read through `child`. Returns the layer that was taken in. */
static layer *finish_merge(store *self, layer *child, merge_way way)
{
    PD_LOCK(&self->change_lock);
    volume **all = retain_all(self);
    for (volume **each = all; *each; each++)
        if (chain_has((*each)->top, child))
            volume_halt(*each);
    merge_in_memory(child, way);
    layer *skipped = layer_set_skip_parent(self->home.layers, child);
    for (volume **each = all; *each; each++)
        if (chain_has((*each)->top, child))
            volume_proceed(*each);
    store_release_all(self, all);
    return skipped;
}

size_t store_merge(store *self)
{
    size_t merged = 0;
    char last[LAYER_NAME_SIZE] = "";
    for (layer *child; (child = next_to_merge(self, last));) {
        pd_error err;
        merge_way way = merge_choose(child);
        if (merge_on_disk(child, way, &err) < 0) {
            pd_log_warn("%s", err.message);
        } else {
            layer_set_release(self->home.layers, finish_merge(self, child, way));
            merged++;
        }
        memcpy(last, child->name, sizeof last);
        layer_set_release(self->home.layers, child);
    }
    return merged;
}
