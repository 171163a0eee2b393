#include "services/host-worker/pager/store/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/host-worker/pager/store/chain.h"

/* Reads share a volume's lock. Both macros hold it until the end of the scope. */
PD_DEFINE_CLEANUP(pthread_rwlock_t, pthread_rwlock_unlock)
#define HOLD(take, lock) pd_auto(pthread_rwlock_t) pthread_rwlock_t *held = (take(lock), (lock))
#define HOLD_SHARED(lock) __attribute__((unused)) HOLD(pthread_rwlock_rdlock, lock)
#define HOLD_ALONE(lock) __attribute__((unused)) HOLD(pthread_rwlock_wrlock, lock)

#define WRITE_BEHIND_RUN (8 * PD_MIB)

static const format_stamp stamp = {"pd-volume", 1};

node_name node_name_of(uint64_t node)
{
    node_name name;
    pd_text_format(name.text, sizeof name.text, "%016" PRIx64, node);
    return name;
}

static volume *volume_new(const volume_home *home, const volume_record *record, layer *top)
{
    volume *self = pd_new(volume);
    self->home = home;
    /* Or a guest that reads without pause could keep its disk from being sealed. */
    self->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    self->record = *record;
    self->top = top;
    if (!record->entry.sealed)
        top->writable = true;
    self->changes = 1;
    return self;
}

static int open_record(const volume *self, int flags)
{
    node_name name = node_name_of(self->record.node);
    return openat(self->home->records, name.text, O_WRONLY | O_CLOEXEC | flags, 0600);
}

static int store_record(volume *self, const volume_record *record, pd_error *err)
{
    pd_autoclose int fd = open_record(self, O_CREAT);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot open a file's record");
    if (disk_write(fd, record, sizeof *record, 0, err) < 0)
        return pd_wrap(err, "a file's record");
    self->changes++;
    return 0;
}

static uint64_t random_node(void)
{
    uint64_t node;
    pd_random_bytes(&node, sizeof node);
    return node >> 2 | UINT64_C(1) << 62; /* never 0, nor the root's 1 */
}

volume *volume_create(const volume_home *home, volume_record record, layer *top, pd_error *err)
{
    record.stamp = stamp;
    record.node = random_node();
    record.entry.size = top->header.size;
    memcpy(record.top, top->name, sizeof record.top);
    volume *self = volume_new(home, &record, top);
    if (store_record(self, &record, err) < 0)
        volume_delete(pd_take(self));
    return self;
}

static int read_record(const volume_home *home, const char *name, volume_record *record,
                       pd_error *err)
{
    pd_autoclose int fd = openat(home->records, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot open");
    if (disk_read_header(fd, &stamp, record, sizeof *record, err) < 0)
        return -1;
    node_name expected = node_name_of(record->node);
    if (!pd_text_equal(name, expected.text) || record->entry.id[PAGER_ID_SIZE - 1] ||
        record->top[LAYER_NAME_SIZE - 1] || record->fetch_id[PAGER_ID_SIZE - 1])
        return pd_fail(err, PD_DATA_LOSS, "it is damaged");
    return 0;
}

volume *volume_load(const volume_home *home, const char *name, pd_error *err)
{
    volume_record record;
    if (read_record(home, name, &record, err) < 0) {
        pd_error_prefix(err, "record %s", name);
        return NULL;
    }
    layer *top = layer_set_load(home->layers, record.top, err);
    if (!top) {
        pd_error_prefix(err, "file '%s'", record.entry.id);
        return NULL;
    }
    record.entry.size = top->header.size;
    return volume_new(home, &record, top);
}

void volume_close(volume *self)
{
    free(self);
}

void volume_delete(volume *self)
{
    node_name name = node_name_of(self->record.node);
    unlinkat(self->home->records, name.text, 0);
    layer_set_release(self->home->layers, self->top);
    volume_close(self);
}

pager_entry volume_describe(volume *self)
{
    HOLD_SHARED(&self->lock);
    return self->record.entry;
}

int volume_set_owner(volume *self, uid_t owner, pd_error *err)
{
    HOLD_ALONE(&self->lock);
    volume_record next = self->record;
    next.entry.owner = owner;
    if (store_record(self, &next, err) < 0)
        return -1;
    self->record.entry.owner = owner;
    return 0;
}

int volume_forget_id(volume *self, pd_error *err)
{
    HOLD_ALONE(&self->lock);
    volume_record next = self->record;
    next.entry.id[0] = '\0';
    if (store_record(self, &next, err) < 0)
        return -1;
    self->record.entry.id[0] = '\0';
    return 0;
}

static bool adds_nothing(const layer *top)
{
    return top->parent && top->parent->header.size == top->header.size && top->map[0] == 0 &&
           memcmp(top->map, top->map + 1, layer_map_size(top) - 1) == 0;
}

layer *volume_freeze(volume *self, pd_error *err)
{
    HOLD_ALONE(&self->lock);
    if (adds_nothing(self->top))
        return layer_set_retain(self->home->layers, self->top->parent);
    layer *fresh = layer_set_add(self->home->layers, self->top, self->record.entry.size, err);
    if (!fresh)
        return NULL;
    volume_record next = self->record;
    memcpy(next.top, fresh->name, sizeof next.top);
    if (store_record(self, &next, err) < 0) {
        layer_set_release(self->home->layers, fresh);
        return NULL;
    }
    memcpy(self->record.top, fresh->name, sizeof next.top);
    self->top->writable = false;
    self->top = fresh;
    fresh->writable = true;
    return fresh->parent;
}

static int check_range(const volume *self, uint64_t length, uint64_t offset, pd_error *err)
{
    uint64_t size = self->record.entry.size;
    if (offset > size || length > size - offset)
        return pd_fail(err, PD_OUT_OF_RANGE, "the file ends at %" PRIu64 " bytes", size);
    return 0;
}

static int check_change(const volume *self, uint64_t length, uint64_t offset, pd_error *err)
{
    if (self->record.entry.sealed)
        return pd_fail(err, PD_PERMISSION_DENIED, "an image cannot be changed");
    return check_range(self, length, offset, err);
}

int volume_read(volume *self, void *out, size_t length, uint64_t offset, pd_error *err)
{
    if (check_range(self, length, offset, err) < 0)
        return -1;
    HOLD_SHARED(&self->lock);
    return layer_read(self->top, out, length, offset, err);
}

int volume_write(volume *self, const void *data, size_t length, uint64_t offset, pd_error *err)
{
    if (check_change(self, length, offset, err) < 0)
        return -1;
    HOLD_ALONE(&self->lock);
    self->written_bytes += length;
    return layer_write(self->top, data, length, offset, err);
}

int volume_zero(volume *self, uint64_t length, uint64_t offset, pd_error *err)
{
    if (check_change(self, length, offset, err) < 0)
        return -1;
    HOLD_ALONE(&self->lock);
    self->written_bytes += length;
    return layer_zero(self->top, length, offset, err);
}

/* Once the run is long, it is moved to `*taken`, and the result is a reference to the top layer. */
static layer *extend_run(volume *self, pager_extent written, pager_extent *taken)
{
    HOLD_ALONE(&self->lock);
    if (written.offset == self->run.offset + self->run.length)
        self->run.length += written.length;
    else
        self->run = written;
    /* One at a time, so that a slow disk takes no more than one of the mount's threads. */
    if (self->run.length < WRITE_BEHIND_RUN || atomic_flag_test_and_set(&self->writing_behind))
        return NULL;
    *taken = self->run;
    self->run = (pager_extent){taken->offset + taken->length};
    return layer_set_retain(self->home->layers, self->top);
}

void volume_write_behind(volume *self, uint64_t length, uint64_t offset)
{
    pager_extent run;
    layer *top = extend_run(self, (pager_extent){offset, length}, &run);
    if (!top)
        return;
    layer_write_behind(top, run.length, run.offset);
    layer_set_release(self->home->layers, top);
    atomic_flag_clear(&self->writing_behind);
}

/* References to the layers that are not durable, with NULL after them. */
static layer **unsynced_layers(volume *self)
{
    HOLD_SHARED(&self->lock);
    layer **found = pd_alloc_array(chain_depth(self->top) + 1, sizeof *found);
    size_t count = 0;
    for (layer *each = self->top; each; each = each->parent)
        if (!each->header.remote && !layer_is_synced(each))
            found[count++] = layer_set_retain(self->home->layers, each);
    return found;
}

static int sync_layers(volume *self, pd_error *err)
{
    int result = 0;
    pd_autofree layer **layers = unsynced_layers(self);
    for (layer **each = layers; *each; each++) {
        result = result < 0 ? result : layer_sync(*each, err);
        layer_set_release(self->home->layers, *each);
    }
    return result;
}

int volume_sync(volume *self, pd_error *err)
{
    uint64_t changes = self->changes;
    if (sync_layers(self, err) < 0)
        return -1;
    if (self->synced == changes)
        return 0;
    pd_autoclose int fd = open_record(self, 0);
    if (fd < 0 || fdatasync(fd) < 0 || fsync(self->home->records) < 0)
        return pd_fail_errno(err, errno, "cannot sync a file's record");
    self->synced = changes;
    return 0;
}

int volume_changes(volume *self, const volume *since, pd_buffer *extents, pd_error *err)
{
    HOLD_SHARED(&self->lock);
    if (!self->record.entry.sealed ||
        (since && !(since->record.entry.sealed && chain_has(self->top, since->top))))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "'%s' is no image, or does not descend from the one to compare it with",
                       self->record.entry.id);
    chain_changes(self->top, since ? since->top : NULL, extents);
    return 0;
}

void volume_list_missing(volume *self, pd_buffer *extents)
{
    HOLD_SHARED(&self->lock);
    uint64_t size = self->record.entry.size;
    for (pager_extent run = chain_first_missing(self->top, 0, size); run.length;
         run = chain_first_missing(self->top, layer_round_up(run.offset + run.length), size))
        pd_buffer_append(extents, &run, sizeof run);
}

int volume_supply(volume *self, const pager_piece *piece, pd_error *err)
{
    if (check_range(self, piece->extent.length, piece->extent.offset, err) < 0)
        return -1;
    HOLD_SHARED(&self->lock);
    return chain_supply(self->top, piece, err);
}

pager_usage volume_usage(volume *self)
{
    HOLD_SHARED(&self->lock);
    return (pager_usage){self->record.entry.size, chain_held_bytes(self->top), self->written_bytes};
}

pager_extent volume_missing_span(volume *self, uint64_t start, uint64_t end)
{
    HOLD_SHARED(&self->lock);
    return chain_missing_span(self->top, start, end);
}

void volume_halt(volume *self)
{
    pthread_rwlock_wrlock(&self->lock);
}

void volume_proceed(volume *self)
{
    pthread_rwlock_unlock(&self->lock);
}
