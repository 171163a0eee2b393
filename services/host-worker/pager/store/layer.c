#include "services/host-worker/pager/store/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define MAP_OFFSET LAYER_BLOCK

static const format_stamp stamp = {"pd-layer", 1};

PD_DEFINE_CLEANUP(layer, layer_close)

uint64_t layer_map_size(const layer *self)
{
    return layer_round_up((layer_round_up(self->header.size) / LAYER_BLOCK + 7) / 8);
}

/* Where the byte at `offset` lies in the layer's file. */
static uint64_t place_of(const layer *self, uint64_t offset)
{
    return MAP_OFFSET + layer_map_size(self) + offset;
}

static uint64_t file_size(const layer *self)
{
    return place_of(self, layer_round_up(self->header.size));
}

static layer *layer_new(int folder, const char *name)
{
    layer *self = pd_new(layer);
    pd_text_copy(self->name, sizeof self->name, name);
    self->folder = folder;
    self->fd = -1;
    self->changes = 1;
    pd_monitor_init(&self->map_lock);
    return self;
}

static int create_file(layer *self, pd_error *err)
{
    self->fd = openat(self->folder, self->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->fd < 0 || ftruncate(self->fd, file_size(self)) < 0)
        return pd_fail_errno(err, errno, "cannot create");
    return disk_write(self->fd, &self->header, sizeof self->header, 0, err);
}

layer *layer_create(int folder, const char *name, layer_header header, pd_error *err)
{
    layer *self = layer_new(folder, name);
    self->header = header;
    self->header.stamp = stamp;
    if (create_file(self, err) < 0) {
        pd_error_prefix(err, "layer %s", name);
        layer_delete(self);
        return NULL;
    }
    self->map = pd_alloc(layer_map_size(self));
    return self;
}

static int load_map_piece(void *context, const void *data, size_t length, uint64_t offset,
                          pd_error *err)
{
    (void)err;
    layer *self = context;
    memcpy(self->map + (offset - MAP_OFFSET), data, length);
    return 0;
}

static int load_file(layer *self, pd_error *err)
{
    struct stat status;
    self->fd = openat(self->folder, self->name, O_RDWR | O_CLOEXEC);
    if (self->fd < 0 && errno == ENOENT)
        return pd_fail(err, PD_DATA_LOSS, "it is missing");
    if (self->fd < 0 || fstat(self->fd, &status) < 0)
        return pd_fail_errno(err, errno, "cannot open");
    if (disk_read_header(self->fd, &stamp, &self->header, sizeof self->header, err) < 0)
        return -1;
    if (self->header.size == 0 || self->header.size > LAYER_MAX_SIZE ||
        self->header.parent[LAYER_NAME_SIZE - 1] || (uint64_t)status.st_size != file_size(self))
        return pd_fail(err, PD_DATA_LOSS, "it is damaged");
    self->map = pd_alloc(layer_map_size(self));
    return disk_each_data(self->fd, MAP_OFFSET, place_of(self, 0), load_map_piece, self, err);
}

layer *layer_open(int folder, const char *name, pd_error *err)
{
    pd_auto(layer) layer *self = layer_new(folder, name);
    if (load_file(self, err) < 0) {
        pd_error_prefix(err, "layer %s", name);
        return NULL;
    }
    return pd_take(self);
}

void layer_close(layer *self)
{
    pd_close(&self->fd);
    pd_monitor_done(&self->map_lock);
    free(self->map);
    free(self);
}

void layer_delete(layer *self)
{
    if (self->fd >= 0) {
        unlinkat(self->folder, self->name, 0);
        disk_discard(pd_take_fd(&self->fd));
    }
    layer_close(self);
}

bool layer_is_import(const layer *self)
{
    return self->header.origin.inode != 0;
}

bool layer_holds(const layer *self, uint64_t offset)
{
    uint64_t block = offset / LAYER_BLOCK;
    return layer_round_down(offset) < self->header.size &&
           (layer_map_byte(self, block / 8) >> block % 8 & 1);
}

const layer *layer_holder(const layer *self, uint64_t offset)
{
    for (; self; self = self->parent)
        if (self->header.remote ? layer_round_down(offset) < self->header.size
                                : layer_holds(self, offset))
            return self;
    return NULL;
}

static bool is_fetched(const layer *source, uint64_t start, uint64_t end)
{
    for (uint64_t at = layer_round_down(start); source->header.remote && at < end;
         at += LAYER_BLOCK)
        if (!layer_holds(source, at))
            return false;
    return true;
}

int layer_read(const layer *self, void *out, size_t length, uint64_t offset, pd_error *err)
{
    uint64_t end = offset + length;
    for (uint64_t at = offset; at < end;) {
        const layer *source = layer_holder(self, at);
        uint64_t stop = layer_round_up(at + 1);
        while (stop < end && layer_holder(self, stop) == source)
            stop += LAYER_BLOCK;
        size_t run = PD_MIN(stop, end) - at;
        char *into = (char *)out + (at - offset);
        if (!source)
            memset(into, 0, run);
        else if (!is_fetched(source, at, at + run))
            return pd_fail(err, PD_UNAVAILABLE, "a block is still to be fetched");
        else if (disk_read(source->fd, into, run, place_of(source, at), err) < 0)
            return pd_wrap(err, "layer %s", source->name);
        at += run;
    }
    return 0;
}

/* Sets the bits of the whole blocks in [start, end): in the file first, so that memory never
 * claims a block that the next process would not find. */
static int claim(layer *self, uint64_t start, uint64_t end, pd_error *err)
{
    PD_LOCK(&self->map_lock);
    uint64_t first_byte = start / LAYER_BLOCK / 8;
    size_t length = (end - 1) / LAYER_BLOCK / 8 + 1 - first_byte;
    pd_autofree uint8_t *bits = memcpy(pd_alloc(length), self->map + first_byte, length);
    for (uint64_t block = start / LAYER_BLOCK; block < end / LAYER_BLOCK; block++)
        bits[block / 8 - first_byte] |= 1U << block % 8;
    if (memcmp(bits, self->map + first_byte, length) != 0 &&
        disk_write(self->fd, bits, length, MAP_OFFSET + first_byte, err) < 0)
        return -1;
    /* Bytewise, so that a reader meets each byte old or new. */
    for (size_t i = 0; i < length; i++)
        __atomic_store_n(&self->map[first_byte + i], bits[i], __ATOMIC_RELEASE);
    self->changes++;
    return 0;
}

int layer_put_blocks(layer *self, const void *data, uint64_t length, uint64_t offset, pd_error *err)
{
    uint64_t place = place_of(self, offset);
    if (data && disk_write(self->fd, data, length, place, err) < 0)
        return -1;
    if (!data && fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place, length) < 0)
        return pd_fail_errno(err, errno, "cannot punch a hole");
    return claim(self, offset, layer_round_up(offset + length), err);
}

/* Replaces a part of one block with `data`, or with zeros if it is NULL. */
static int put_part(layer *self, const void *data, size_t length, uint64_t offset, pd_error *err)
{
    char block[LAYER_BLOCK];
    if (layer_read(self, block, sizeof block, layer_round_down(offset), err) < 0)
        return -1;
    if (data)
        memcpy(block + offset % LAYER_BLOCK, data, length);
    else
        memset(block + offset % LAYER_BLOCK, 0, length);
    return layer_put_blocks(self, block, sizeof block, layer_round_down(offset), err);
}

static int put(layer *self, const char *data, uint64_t length, uint64_t offset, pd_error *err)
{
    uint64_t end = offset + length;
    for (uint64_t at = offset; at < end;) {
        const char *from = data ? data + (at - offset) : NULL;
        bool whole = at % LAYER_BLOCK == 0 && end - at >= LAYER_BLOCK;
        uint64_t run = (whole ? layer_round_down(end) : PD_MIN(layer_round_up(at + 1), end)) - at;
        if ((whole ? layer_put_blocks(self, from, run, at, err)
                   : put_part(self, from, run, at, err)) < 0)
            return pd_wrap(err, "layer %s", self->name);
        at += run;
    }
    return 0;
}

int layer_write(layer *self, const void *data, size_t length, uint64_t offset, pd_error *err)
{
    return put(self, data, length, offset, err);
}

int layer_zero(layer *self, uint64_t length, uint64_t offset, pd_error *err)
{
    return put(self, NULL, length, offset, err);
}

void layer_write_behind(const layer *self, uint64_t length, uint64_t offset)
{
    sync_file_range(self->fd, (off_t)place_of(self, offset), (off_t)length, SYNC_FILE_RANGE_WRITE);
}

bool layer_is_synced(const layer *self)
{
    return self->synced == self->changes;
}

int layer_sync(layer *self, pd_error *err)
{
    uint64_t changes = self->changes;
    if (fdatasync(self->fd) < 0 || (self->synced == 0 && fsync(self->folder) < 0))
        return pd_fail_errno(err, errno, "cannot sync layer %s", self->name);
    self->synced = changes;
    return 0;
}

static int fill_piece(void *self, const void *data, size_t length, uint64_t offset, pd_error *err)
{
    return layer_write(self, data, length, offset, err);
}

int layer_fill(layer *self, int source, const layer_origin *origin, pd_error *err)
{
    if (disk_each_data(source, 0, self->header.size, fill_piece, self, err) < 0 ||
        layer_sync(self, err) < 0 ||
        disk_write(self->fd, origin, sizeof *origin, offsetof(layer_header, origin), err) < 0)
        return -1;
    self->header.origin = *origin;
    self->changes++;
    return 0;
}
