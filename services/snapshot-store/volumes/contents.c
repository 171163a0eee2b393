#include "services/snapshot-store/volumes/contents.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/reason.h"
#include "services/snapshot-store/chunks/fetch.h"

/* While packs cannot be written, this keeps a volume from moving into Postgres instead. */
enum { MAX_CROWDED_SEGMENTS = 1024 };

static size_t count_units(uint64_t offset, size_t length, size_t unit)
{
    return length == 0 ? 0 : (offset + length - 1) / unit - offset / unit + 1;
}

struct whole_pages write_whole_pages(const struct write *write)
{
    const size_t skipped = -write->offset % PAGE_BYTES;
    if (write->append || skipped > write->data.length)
        return (struct whole_pages){0};
    return (struct whole_pages){skipped, (write->data.length - skipped) / PAGE_BYTES};
}

static int check_regular(struct fs *fs, const struct inode *inode, pd_error *err)
{
    return S_ISREG(inode->mode) ? 0 : fs_refuse(fs, S_ISDIR(inode->mode) ? EISDIR : EINVAL, err);
}

static int check_end(struct fs *fs, const struct inode *inode, uint64_t offset, size_t length,
                     pd_error *err)
{
    if (offset > MAX_FILE_BYTES || offset + length > MAX_FILE_BYTES)
        return fs_refuse(fs, EFBIG, err);
    return fs_check_room(fs, offset + length - PD_MIN(offset + length, inode->size), 0, err);
}

static void set_size(struct fs *fs, struct inode *inode, uint64_t size)
{
    fs->usage.used_bytes = fs->usage.used_bytes - inode->size + size;
    inode->size = size;
}

static int check_crowding(struct fs *fs, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT count(*) FROM volume_segments WHERE volume = $1 AND crowded",
                        FS_VOLUME(fs)),
                 &rows, err) < 0)
        return -1;
    if (pd_db_next_int(&rows) < MAX_CROWDED_SEGMENTS)
        return 0;
    fs->refusal = ENOSPC;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_STORE_FULL,
                          "the store cannot move the volume's latest writes into its storage");
}

/* Applies a write that lies within the segment. Returns how many of its names it used. */
static size_t apply(struct segment *segment, const struct write *write, pd_arena *arena)
{
    segment_patch(segment, write->offset, write->data, arena);
    const struct whole_pages whole = write_whole_pages(write);
    if (!write->names || whole.count == 0)
        return 0;
    segment_set_pages(segment, (write->offset + whole.skipped) / PAGE_BYTES, write->names,
                      whole.count, arena);
    return whole.count;
}

static int write_segments(struct fs *fs, uint64_t inode, struct write rest, pd_buffer *crowded,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct segment_key key = {inode, rest.offset / SEGMENT_BYTES};
    struct segment *segment = segments_load(
        fs, key, count_units(rest.offset, rest.data.length, SEGMENT_BYTES), &arena, err);
    if (!segment)
        return -1;
    for (rest.offset %= SEGMENT_BYTES; rest.data.length > 0; key.number++, segment++) {
        struct write part = rest;
        part.data.length = PD_MIN(rest.data.length, SEGMENT_BYTES - rest.offset);
        const size_t used = apply(segment, &part, &arena);
        if (segment_save(fs, key, segment))
            pd_buffer_append(crowded, &key, sizeof key);
        rest.offset = 0;
        rest.data.data = (const uint8_t *)rest.data.data + part.data.length;
        rest.data.length -= part.data.length;
        if (rest.names)
            rest.names += used;
    }
    return 0;
}

int contents_write(struct fs *fs, struct inode *inode, const struct write *write,
                   pd_buffer *crowded, pd_error *err)
{
    if (check_regular(fs, inode, err) < 0)
        return -1;
    if (write->data.length == 0)
        return 0;
    const struct write placed = {write->append ? inode->size : write->offset, write->data,
                                 .names = write->names};
    if (check_end(fs, inode, placed.offset, placed.data.length, err) < 0 ||
        (!placed.names && check_crowding(fs, err) < 0) ||
        write_segments(fs, inode->number, placed, crowded, err) < 0)
        return -1;
    set_size(fs, inode, PD_MAX(inode->size, placed.offset + placed.data.length));
    inode_mark_modified(inode);
    return 0;
}

static int cut_off(struct fs *fs, uint64_t inode, uint64_t size, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct segment_key key = {inode, size / SEGMENT_BYTES};
    if (size % SEGMENT_BYTES > 0) {
        struct segment *segment = segments_load(fs, key, 1, &arena, err);
        if (!segment)
            return -1;
        segment_truncate(segment, size % SEGMENT_BYTES, &arena);
        segment_save(fs, key, segment);
        key.number++;
    }
    segments_delete_from(fs, key);
    return 0;
}

int contents_resize(struct fs *fs, struct inode *inode, uint64_t size, pd_error *err)
{
    if (check_regular(fs, inode, err) < 0 || check_end(fs, inode, size, 0, err) < 0 ||
        (size < inode->size && cut_off(fs, inode->number, size, err) < 0))
        return -1;
    set_size(fs, inode, size);
    inode_mark_modified(inode);
    return 0;
}

void contents_set_target(struct fs *fs, struct inode *link, struct span target)
{
    const struct segment segment = {.patches = &(struct patch){0, target}, .patch_count = 1};
    segment_save(fs, (struct segment_key){link->number, 0}, &segment);
    set_size(fs, link, target.length);
}

int contents_plan(struct fs *fs, const struct inode *inode, uint64_t offset, size_t length,
                  struct reading *reading, pd_error *err)
{
    *reading = (struct reading){0};
    if (!S_ISLNK(inode->mode) && check_regular(fs, inode, err) < 0)
        return -1;
    if (offset >= inode->size || length == 0)
        return 0;
    reading->offset = offset % SEGMENT_BYTES;
    reading->length = PD_MIN(length, inode->size - offset);
    reading->segments =
        segments_load(fs, (struct segment_key){inode->number, offset / SEGMENT_BYTES},
                      count_units(offset, reading->length, SEGMENT_BYTES), fs->arena, err);
    return reading->segments ? 0 : -1;
}

/* Lists the pages that show through the patches, to be read into `out`. */
static size_t want_pages(const struct reading *reading, size_t first, size_t count, uint8_t *out,
                         struct wanted *wanted)
{
    size_t covered[SEGMENT_PAGES];
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = &reading->segments[(first + i) / SEGMENT_PAGES];
        const size_t page = (first + i) % SEGMENT_PAGES;
        if (i == 0 || page == 0)
            segment_measure_patches(segment, covered);
        if (covered[page] < PAGE_BYTES && !name_is_zero(&segment->pages[page]))
            wanted[listed++] =
                (struct wanted){segment->pages[page], out + i * PAGE_BYTES, PAGE_BYTES};
    }
    return listed;
}

static void overlay(const struct reading *reading, uint8_t *out)
{
    const struct segment *segment = reading->segments;
    for (size_t done = 0, offset = reading->offset; done < reading->length; offset = 0) {
        const size_t length = PD_MIN(reading->length - done, SEGMENT_BYTES - offset);
        segment_overlay(segment++, offset, length, out + done);
        done += length;
    }
    out[reading->length] = '\0';
}

uint8_t *contents_fetch(const struct volume *volume, const struct reading *reading, pd_arena *arena,
                        pd_error *err)
{
    const size_t count = count_units(reading->offset, reading->length, PAGE_BYTES);
    uint8_t *pages = pd_arena_alloc(arena, count * PAGE_BYTES + 1);
    struct wanted *wanted = pd_arena_array(arena, count, sizeof *wanted);
    const size_t listed = want_pages(reading, reading->offset / PAGE_BYTES, count, pages, wanted);
    if (listed > 0 && fetch_chunks(&volume->scope, wanted, listed, err) < 0) {
        if (err->code == PD_DATA_LOSS)
            pd_error_set(err, PD_DATA_LOSS, PD_REASON_VOLUME_DAMAGED, "%s", err->message);
        return NULL;
    }
    overlay(reading, pages + reading->offset % PAGE_BYTES);
    return pages + reading->offset % PAGE_BYTES;
}

/* A target is always one patch, so there are no pages to wait for. */
const char *contents_target(struct fs *fs, const struct inode *link, pd_error *err)
{
    struct reading reading;
    if (contents_plan(fs, link, 0, PAGE_BYTES, &reading, err) < 0)
        return NULL;
    uint8_t *target = pd_arena_alloc(fs->arena, reading.length + 1);
    overlay(&reading, target);
    return (const char *)target;
}
